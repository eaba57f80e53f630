//! TensorFlow's ops by class, without the `tf.` of their names. All but the host's classes have XLA kernels.

use super::Class;

pub const TABLE: &[(Class, &str)] = &[
    (
        Class::IntegerElementwise,
        "Abs Add AddN AddV2 BitwiseAnd BitwiseOr BitwiseXor Cast ClipByValue Equal Greater GreaterEqual Invert Less \
         LessEqual LogicalAnd LogicalNot LogicalOr Maximum Minimum Mul Neg NotEqual PopulationCount Relu Relu6 Sign \
         Square SquaredDifference Sub",
    ),
    (Class::Division, "Div FloorDiv FloorMod Mod TruncateDiv TruncateMod"),
    (
        Class::Elementwise,
        "Acos Acosh Asin Asinh Atan Atan2 Atanh Ceil Cos Cosh Digamma DivNoNan Elu Erf Erfc Erfinv Exp Expm1 Floor \
         Inv IsFinite IsInf IsNan LeakyRelu LeftShift Lgamma Log Log1p MulNoNan Pow RealDiv Reciprocal RightShift \
         Rint Round Rsqrt Selu Sigmoid Sin Sinh Softplus Softsign Sqrt Tan Tanh Xdivy Xlog1py Xlogy",
    ),
    (Class::Integer, "All Any Cumprod Cumsum Max Min Prod Range Rank Shape ShapeN Size Sum ToBool"),
    (
        Class::Movement,
        "BroadcastTo Concat ConcatV2 ExpandDims Fill OneHot OnesLike Pack Pad PadV2 Reshape ReverseV2 Roll Select \
         SelectV2 Split SplitV Squeeze Tile Transpose Unpack XlaDynamicSlice XlaDynamicUpdateSlice ZerosLike",
    ),
    (Class::Indexing, "Gather GatherNd GatherV2 Slice StridedSlice"),
    (Class::Identity, "Identity IdentityN PlaceholderWithDefault PreventGradient Snapshot StopGradient"),
    (
        Class::Fallible,
        "Cholesky DynamicStitch EnsureShape InvertPermutation MatrixInverse MatrixSolve MatrixTriangularSolve \
         OptionalGetValue ParallelDynamicStitch ScatterNd SparseSoftmaxCrossEntropyWithLogits SparseToDense \
         TensorListConcatV2 TensorListGather TensorListGetItem TensorListPopBack TensorListPushBack \
         TensorListSetItem TensorListSplit TensorListStack TensorScatterAdd TensorScatterMax TensorScatterMin \
         TensorScatterSub TensorScatterUpdate TensorStridedSliceUpdate UnsortedSegmentMax UnsortedSegmentMin \
         UnsortedSegmentProd UnsortedSegmentSum",
    ),
    (
        Class::DataDependent,
        "CombinedNonMaxSuppression DynamicPartition ListDiff NonMaxSuppression NonMaxSuppressionV2 \
         NonMaxSuppressionV3 NonMaxSuppressionV5 RaggedGather RaggedRange SegmentMax SegmentMean SegmentMin \
         SegmentProd SegmentSum SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum StringSplit StringSplitV2 \
         Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2 Where",
    ),
    (
        Class::Random,
        "Empty Multinomial ParameterizedTruncatedNormal RandomShuffle RandomStandardNormal RandomUniform \
         RandomUniformInt TruncatedNormal",
    ),
    (Class::Effect, "CheckNumerics"),
    (
        Class::Device,
        "AllToAll CollectivePermute CollectiveReduceV2 CrossReplicaSum InfeedDequeue InfeedDequeueTuple \
         OutfeedEnqueue OutfeedEnqueueTuple XlaAllReduce XlaReduceScatter XlaReplicaId",
    ),
    (
        Class::HostPure,
        "AsString BandedTriangularSolve CTCLoss CTCLossV2 CropAndResize DecodeBase64 DecodeRaw Eig EncodeBase64 \
         Fingerprint HistogramFixedWidth Lu MatrixSolveLs MatrixSquareRoot MaxPoolWithArgmax NthElement ParseTensor \
         PyFuncStateless ReduceJoin RegexFullMatch RegexReplace ResizeArea ResizeBicubic SerializeTensor \
         StaticRegexFullMatch StaticRegexReplace StringFormat StringJoin StringLength StringLower StringStrip \
         StringToHashBucket StringToHashBucketFast StringToHashBucketStrong StringToNumber StringUpper Substr",
    ),
    (Class::HostEffect, "Assert EagerPyFunc Print PrintV2 PyFunc Timestamp"),
    (
        Class::Pure,
        "AdjustContrastv2 AdjustHue AdjustSaturation Angle ApproxTopK ApproximateEqual ArgMax ArgMin AvgPool \
         AvgPool3D AvgPool3DGrad AvgPoolGrad BatchMatMul BatchMatMulV2 BatchMatMulV3 BatchToSpace BatchToSpaceND \
         BesselI0 BesselI0e BesselI1 BesselI1e Betainc BiasAdd BiasAddGrad BiasAddV1 Bincount Bitcast BroadcastArgs \
         BroadcastGradientArgs Bucketize Complex ComplexAbs ConcatOffset Conj ConjugateTranspose Conv Conv2D \
         Conv2DBackpropFilter Conv2DBackpropInput Conv3D Conv3DBackpropFilterV2 Conv3DBackpropInputV2 Cross \
         CumulativeLogsumexp DataFormatDimMap DataFormatVecPermute DenseBincount DepthToSpace DepthwiseConv2dNative \
         DepthwiseConv2dNativeBackpropFilter DepthwiseConv2dNativeBackpropInput Dequantize Diag DiagPart Einsum \
         EluGrad EmptyTensorList EuclideanNorm ExtractImagePatches FFT FFT2D FFT3D FakeParam \
         FakeQuantWithMinMaxArgs FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVars \
         FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannel \
         FakeQuantWithMinMaxVarsPerChannelGradient FusedBatchNorm FusedBatchNormGrad FusedBatchNormGradV2 \
         FusedBatchNormGradV3 FusedBatchNormV2 FusedBatchNormV3 HSVToRGB IFFT IFFT2D IFFT3D IRFFT IRFFT2D IRFFT3D \
         Igamma IgammaGradA Igammac Imag InTopKV2 L2Loss LRN LRNGrad LeakyReluGrad LinSpace LogMatrixDeterminant \
         LogSoftmax LowerBound MatMul MatrixBandPart MatrixDeterminant MatrixDiag MatrixDiagPart MatrixDiagPartV2 \
         MatrixDiagPartV3 MatrixDiagV2 MatrixDiagV3 MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3 MaxPool MaxPool3D \
         MaxPool3DGrad MaxPool3DGradGrad MaxPoolGrad MaxPoolGradGrad MaxPoolGradGradV2 MaxPoolGradV2 MaxPoolV2 Mean \
         MirrorPad MirrorPadGrad Ndtri NextAfter NonMaxSuppressionV4 OptionalFromValue OptionalHasValue \
         OptionalNone Polygamma Qr QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4 RFFT \
         RFFT2D RFFT3D RGBToHSV RandomGammaGrad Real ReciprocalGrad Relu6Grad ReluGrad ResizeBilinear \
         ResizeBilinearGrad ResizeNearestNeighbor Reverse ReverseSequence RsqrtGrad SegmentMaxV2 SegmentMinV2 \
         SegmentProdV2 SegmentSumV2 SelfAdjointEigV2 SeluGrad SigmoidGrad Softmax SoftmaxCrossEntropyWithLogits \
         SoftplusGrad SoftsignGrad SpaceToBatch SpaceToBatchND SpaceToDepth SparseMatMul SqrtGrad \
         StatelessMultinomial StatelessParameterizedTruncatedNormal StatelessRandomGetAlg \
         StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg StatelessRandomNormal StatelessRandomNormalV2 \
         StatelessRandomUniform StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2 \
         StatelessRandomUniformInt StatelessRandomUniformIntV2 StatelessRandomUniformV2 StatelessTruncatedNormal \
         StatelessTruncatedNormalV2 StochasticCastToInt StridedSliceGrad Svd TanhGrad TensorListElementShape \
         TensorListFromTensor TensorListLength TensorListReserve TopKV2 TridiagonalMatMul TridiagonalSolve \
         UniformDequantize UniformQuantize UniformQuantizedAdd UniformQuantizedClipByValue \
         UniformQuantizedConvolution UniformQuantizedDot UniformRequantize UnravelIndex UpperBound \
         XlaBroadcastHelper XlaConcatND XlaConv XlaConvV2 XlaDot XlaDotV2 XlaEinsum XlaGather XlaKeyValueSort \
         XlaOptimizationBarrier XlaPad XlaReduce XlaReducePrecision XlaReduceWindow XlaRemoveDynamicDimensionSize \
         XlaRngBitGenerator XlaScatter XlaSelectAndScatter XlaSelfAdjointEig XlaSetBound XlaSetDynamicDimensionSize \
         XlaSharding XlaSort XlaSplitND XlaSpmdFullToShardShape XlaSpmdShardToFullShape XlaSvd XlaVariadicReduce \
         XlaVariadicReduceV2 XlaVariadicSort Zeta",
    ),
];
