# Fits rrcov's MRCD to a CSV file, and prints seconds, rho, the log determinant and the subset.
suppressMessages(library(rrcov))
x <- as.matrix(read.csv(commandArgs(TRUE)[1], header = FALSE))
invisible(CovMrcd(x[, 1:5], alpha = 0.75))
seconds <- system.time(fit <- CovMrcd(x, alpha = 0.75, maxcsteps = 200, maxcond = 50))[["elapsed"]]
cat(seconds, sprintf("%.17g", c(fit@rho, fit@crit)), fit@best - 1)
