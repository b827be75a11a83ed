# Time glmnet on request: `Rscript worker.R glmnet FOLDER`. The protocol is that of worker.py.
suppressMessages(library(glmnet))
folder <- commandArgs(TRUE)[2]
spec <- scan(file.path(folder, "problem.txt"), "", quiet = TRUE)
n <- as.integer(spec[1])
p <- as.integer(spec[2])
numbers <- function(name, count) readBin(file.path(folder, name), "double", count)
X <- matrix(numbers("X.bin", n * p), n)
y <- numbers("y.bin", n)
model <- list(family = spec[3], alpha = as.numeric(spec[4]), lambda = numbers("lambdas.bin", 100))
glmnet.control(fdev = 0, devmax = 1)

input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  request <- strsplit(line, " ")[[1]]
  options <- c(list(quote(X), quote(y)), model)
  if (request[1] != "default") options <- c(options, thresh = as.numeric(request[1]), maxit = 1e8)
  start <- Sys.time()
  fit <- if (request[2] == "cv") {
    do.call(cv.glmnet, c(options, list(foldid = (seq_len(n) - 1) %% 10 + 1)))$glmnet.fit
  } else {
    do.call(glmnet, options)
  }
  seconds <- as.numeric(Sys.time() - start, units = "secs")
  writeBin(as.vector(as.matrix(coef(fit))), file.path(folder, "answer.bin"))
  cat("done", seconds, 0, "\n")
  flush(stdout())
}
