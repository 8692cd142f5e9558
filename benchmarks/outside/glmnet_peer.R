# glmnet, serving the protocol of benchmarks/outside_peers.py. It has one thread.
suppressMessages(library(glmnet))

folder <- commandArgs(trailingOnly = TRUE)[1]
read <- function(name, what = "double", size = 8) {
  path <- file.path(folder, name)
  readBin(path, what, file.size(path) / size, size)
}
y <- read("y")
X <- if (file.exists(file.path(folder, "starts"))) {
  starts <- read("starts", "integer", 4)
  sparseMatrix(i = read("rows", "integer", 4), p = starts, x = read("values"), index1 = FALSE,
               dims = c(length(y), length(starts) - 1))
} else {
  matrix(read("values"), length(y))
}

input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  tol <- as.numeric(strsplit(line, " ")[[1]][1])
  alphas <- read("alphas")
  start <- Sys.time()
  fit <- suppressWarnings(glmnet(X, y, lambda = alphas, standardize = FALSE, intercept = FALSE, thresh = tol, maxit = 1e7))
  elapsed <- as.numeric(Sys.time() - start, units = "secs")
  writeBin(as.vector(as.matrix(fit$beta)), file.path(folder, "coefs"))
  cat(elapsed, "\n")
  flush(stdout())
}
