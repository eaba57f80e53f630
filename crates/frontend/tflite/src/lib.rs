//! Turns a TFLite model into MLIR text.
