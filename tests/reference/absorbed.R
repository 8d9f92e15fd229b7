# Writes absorbed.csv: fixest's effects, within R-squared and predictions for absorbed_data.csv.
# Run in this directory with fixest 0.14.2: Rscript absorbed.R
library(fixest)

set.seed(1)
data <- expand.grid(year = 2001:2006, firm = 1:18)
data <- data[sort(sample(nrow(data), 90)), ]
data$region <- c("east", "north", "west")[data$firm %% 3 + 1]
data$sector <- sample(c("p", "q", "r"), 90, replace = TRUE)
data$a <- round(rnorm(90) + data$firm / 9, 3)
data$b <- round(data$a + rnorm(90), 3)
data$w <- round(runif(90, 0.5, 3), 2)
data$y <- round(data$a - data$b / 2 + sin(data$firm) + cos(data$year) + rnorm(90), 3)
write.csv(data, "absorbed_data.csv", row.names = FALSE, quote = FALSE)

rows <- list()
for (sets in c("firm", "firm + year", "firm + region^year", "firm + year + sector")) {
  for (weighted in c(FALSE, TRUE)) {
    fit <- feols(
      as.formula(paste("y ~ a + b |", sets)), data, weights = if (weighted) ~w,
      vcov = "iid", fixef.tol = 1e-11, fixef.rm = "none", fixef.keep_names = TRUE
    )
    values <- c(
      list(params = coef(fit), rsquared_within = r2(fit, "wr2"), rsquared = r2(fit, "r2")),
      list(predict = predict(fit, transform(data[1:5, ], a = 2))),
      fixef(fit, notes = FALSE, fixef.tol = 1e-11)
    )
    for (name in names(values)) {
      value <- values[[name]]
      label <- if (is.null(names(value))) seq_along(value) else names(value)
      rows[[length(rows) + 1]] <- data.frame(sets, weighted, name, label, value = unname(value))
    }
  }
}
write.csv(do.call(rbind, rows), "absorbed.csv", row.names = FALSE, quote = FALSE)
