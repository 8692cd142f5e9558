# Fits the panel whose raw columns are in a folder. It prints the seconds of the fit alone, and the slopes.
suppressMessages(library(fixest))

arguments <- commandArgs(trailingOnly = TRUE)
names <- list.files(arguments[1])
read <- function(name) readBin(path <- file.path(arguments[1], name), "double", file.size(path) / 8)
panel <- as.data.frame(sapply(names, read, simplify = FALSE))
for (name in c("worker", "firm", "year")) panel[[name]] <- as.integer(panel[[name]])

start <- Sys.time()
fit <- feols(as.formula(arguments[2]), panel, vcov = ~firm, nthreads = as.integer(arguments[3]), notes = FALSE)
cat(as.numeric(Sys.time() - start, units = "secs"), format(coef(fit), digits = 12), "\n")
