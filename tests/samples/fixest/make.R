# Makes panel.csv, and fixest's figures for it in figures.json. Run it in this folder: Rscript make.R
library(fixest)
set.seed(1)

n <- 600
worker <- sample(150, n, TRUE, prob = rexp(150))
firm <- ifelse(runif(n) < 0.3, sample(60, n, TRUE, prob = rexp(60)^2), worker %% 25 + 1)
year <- sample(12, n, TRUE)
panel <- data.frame(worker, firm, year, industry = firm %% 9, region = sample(15, n, TRUE))
# If every cluster variable is also an effect by name, fixest does not look for other nested effects. A copy makes it look.
panel$sector <- panel$industry
panel$a <- round(rnorm(n) + sin(worker) + year / 5, 3)
panel$b <- round(rnorm(n) + cos(firm) + panel$a / 2, 3)
panel$y <- round(panel$a - 2 * panel$b + cos(worker) + sin(firm) + rnorm(n) * (1 + abs(panel$a)), 3)
panel$w <- round(rexp(n) * (runif(n) > 0.05), 2)
write.csv(panel, "panel.csv", row.names = FALSE, quote = FALSE)

absorbs <- list("worker", c("worker", "firm"), c("worker", "firm", "year"), c("firm", "industry"))
errors <- list("iid", "hetero", "firm", "sector", "region", c("firm", "year"), c("worker", "sector", "region"))
cases <- list()
for (absorb in absorbs) for (is_weighted in c(FALSE, TRUE)) for (kind in errors) {
  is_clustered <- !kind[1] %in% c("iid", "hetero")
  fit <- feols(
    as.formula(paste("y ~ a + b |", paste(absorb, collapse = " + "))), panel,
    weights = if (is_weighted) ~w, fixef.tol = 1e-11, notes = FALSE,
    vcov = if (is_clustered) reformulate(kind) else kind
  )
  cases[[length(cases) + 1]] <- list(
    absorb = I(absorb), weighted = is_weighted, groups = if (is_clustered) I(kind) else I(character()),
    cov = if (is_clustered) "cluster" else if (kind == "iid") "classical" else "HC1",
    n = nobs(fit), t_dof = degrees_freedom(fit, "t"), params = unname(coef(fit)), std_err = as.vector(se(fit)),
    p = as.vector(pvalue(fit)), r2 = r2(fit, "r2")[[1]], adj_r2 = r2(fit, "ar2")[[1]], within_r2 = r2(fit, "wr2")[[1]]
  )
}
lines <- vapply(cases, jsonlite::toJSON, "", auto_unbox = TRUE, digits = I(13))
writeLines(
  c(sprintf('{"fixest": "%s", "cases": [', packageVersion("fixest")), paste(lines, collapse = ",\n"), "]}"),
  "figures.json"
)
