"""Linear and nonlinear shrinkage of the sample covariance."""
