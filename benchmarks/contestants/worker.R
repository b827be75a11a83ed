# Time glmnet on request: `Rscript worker.R glmnet FOLDER`. The protocol is that of worker.py.
suppressMessages(library(glmnet))
folder <- commandArgs(TRUE)[2]
spec <- scan(file.path(folder, "problem.txt"), "", quiet = TRUE)
n <- as.integer(spec[1])
p <- as.integer(spec[2])
numbers <- function(name, rows) {
  path <- file.path(folder, name)
  matrix(readBin(path, "double", file.size(path) / 8), rows)
}
X <- apply(numbers("X.bin", n * p), 2, matrix, n, simplify = FALSE)
y <- numbers("y.bin", n)
lambdas <- numbers("lambdas.bin", 100)
folds <- (seq_len(n) - 1) %% as.integer(spec[6]) + 1
glmnet.control(fdev = 0, devmax = 1)

input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  request <- strsplit(line, " ")[[1]]
  options <- list(family = spec[3], alpha = as.numeric(spec[4]))
  if (request[1] != "default") options$control <- list(thresh = as.numeric(request[1]), maxit = 1e8)
  member <- function(i) {
    own <- c(list(quote(X[[min(i, length(X))]]), quote(y[, i]), lambda = lambdas[, i]), options)
    if (request[2] == "cv") do.call(cv.glmnet, c(own, list(foldid = folds)))$glmnet.fit else do.call(glmnet, own)
  }
  start <- Sys.time()
  fits <- lapply(seq_len(ncol(y)), member)
  seconds <- as.numeric(Sys.time() - start, units = "secs")
  writeBin(unlist(lapply(fits, function(fit) as.vector(as.matrix(coef(fit))))), file.path(folder, "answer.bin"))
  cat("done", seconds, 0, "\n")
  flush(stdout())
}
