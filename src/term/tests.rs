//! Holds the simplifier and the batch evaluator to the plain meaning of each operator.
