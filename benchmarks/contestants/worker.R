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
X <- if (file.exists(file.path(folder, "X.bin"))) {
  apply(numbers("X.bin", n * p), 2, matrix, n, simplify = FALSE)
} else {
  part <- function(name) as.vector(numbers(name, 1))
  list(sparseMatrix(part("indices.bin") + 1, p = part("indptr.bin"), x = part("data.bin"), dims = c(n, p)))
}
y <- numbers("y.bin", n)
outputs <- as.integer(spec[7])
grouped <- spec[8] == "1"
family <- if (spec[3] == "gaussian" && grouped) "mgaussian" else spec[3]
whole <- family %in% c("mgaussian", "multinomial", "cox")  # Otherwise each column of y is a problem of its own.
if (family == "cox") colnames(y) <- c("time", "status")
lambdas <- numbers("lambdas.bin", as.integer(spec[11]))
folds <- (seq_len(n) - 1) %% as.integer(spec[6]) + 1
glmnet.control(fdev = 0, devmax = 1)

input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  request <- strsplit(line, " ")[[1]]
  options <- list(family = family, alpha = as.numeric(spec[4]), lower.limits = if (spec[10] == "1") 0 else -Inf)
  if (family == "multinomial" && grouped) options$type.multinomial <- "grouped"
  if (family == "cox") options$cox.ties <- "breslow"
  if (request[1] != "default") options$control <- list(thresh = as.numeric(request[1]), maxit = 1e8)
  member <- function(i) {
    own <- c(list(quote(X[[min(i, length(X))]]), if (whole) quote(y) else quote(y[, i]),
                  lambda = lambdas[, min(i, ncol(lambdas))]), options)
    if (request[2] == "cv") do.call(cv.glmnet, c(own, list(foldid = folds)))$glmnet.fit else do.call(glmnet, own)
  }
  start <- Sys.time()
  fits <- lapply(seq_len(if (whole) 1 else ncol(y)), member)
  seconds <- as.numeric(Sys.time() - start, units = "secs")
  parts <- lapply(unlist(lapply(fits, coef)), function(part) as.vector(rbind(if (family == "cox") 0, as.matrix(part))))
  writeBin(if (outputs > 1) as.vector(do.call(rbind, parts)) else unlist(parts), file.path(folder, "answer.bin"))
  cat("done", seconds, 0, "\n")
  flush(stdout())
}
