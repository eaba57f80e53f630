module attributes {tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2474 : i32}} {
  func.func @graph(%x: tensor<f32>) -> tensor<f32> {
    %0 = tf_executor.graph {
      %text, %control = tf_executor.island wraps "tf.Const"() <{value = dense<["a>", "\\b"]> : tensor<2x!tf_type.string>}> {device = ""} : () -> tensor<2x!tf_type.string> loc(fused["Const:", "text"])
      %after = tf_executor.ControlTrigger %control
      %sine, %done = tf_executor.island(%after) {
        %1 = "tf.Sin"(%x) {_output_shapes = [#tf_type.shape<>]} : (tensor<f32>) -> tensor<f32>
        tf_executor.yield %1 : tensor<f32>
      }
      tf_executor.fetch %sine, %done : tensor<f32>, !tf_executor.control
    }
    return %0 : tensor<f32>
  }
}
// -----
func.func @version_one(%x: tensor<f32>, %p: tensor<i1>, %n: tensor<i32>) {
  tf_executor.graph {
    %next, %token, %c0 = tf_executor.NextIteration.Source : tensor<f32>
    %entered, %c1 = tf_executor.Enter %x frame "loop" parallel_iterations 4 constant : tensor<f32> {T = f32}
    %merged, %index, %c2 = tf_executor.Merge %entered, %next : tensor<f32>
    %more, %c3 = tf_executor.LoopCond %p : tensor<i1>
    %no, %yes, %c4 = tf_executor.Switch %merged, %more : tensor<f32>
    %arms:3, %c5 = tf_executor._SwitchN %x, %n of 3 (%c4) : tensor<f32>
    %out, %c6 = tf_executor.Exit %no : tensor<f32>
    tf_executor.NextIteration.Sink [%token] %yes : tensor<f32>
    tf_executor.fetch
  }
  return
}
// -----
func.func @replicas(%a: tensor<f32>, %b: tensor<f32>, %v: tensor<!tf_type.resource<tensor<f32>>>) -> tensor<f32> {
  %0:2 = tf_device.replicate(%v as %packed: tensor<!tf_type.resource<tensor<f32>>>, [%a, %b] as %own: tensor<f32>) {n = 2 : i32} {
    %1 = "tf_device.cluster"() ({
      %2 = "tf.AddV2"(%own, %a) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      %3 = "tf.AddV2"(%2, %a) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      tf_device.return %3 : tensor<f32>
    }) : () -> tensor<f32>
    tf_device.return %1 : tensor<f32>
  }
  return %0#1 : tensor<f32>
}
