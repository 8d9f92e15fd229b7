# Robust covariances of panel_data.csv by fixest and clubSandwich. From this directory:
#   Rscript panel_covariances.R fixest > panel_fixest.csv
#   Rscript panel_covariances.R clubSandwich > panel_clubsandwich.csv
# The stored output is from fixest 0.14.2 and clubSandwich 0.5.8. The data are simulated.
data <- read.csv("panel_data.csv")
data$state_year <- interaction(data$state, data$year, drop = TRUE)
slopes <- c("x", "z", "d")
emit <- function(...) cat(paste(..., sep = ","), sep = "\n")
digits <- function(values) sprintf("%.15g", values)

run_fixest <- function() {
  library(fixest)
  emit("absorb", "weights", "covariance", "term", "bse", "pvalue")
  covariances <- list(
    "firm" = ~firm, "state" = ~state, "year" = ~year, "firm+year" = ~ firm + year,
    "hac-panel" = NW(2) ~ firm + year, "hac-groupsum" = DK(2) ~ year
  )
  for (absorb in c("", "firm", "year", "firm+year", "firm+state_year")) {
    for (weights in c("", "w")) for (name in names(covariances)) {
      formula <- as.formula(paste("y ~ x + z + d", if (nzchar(absorb)) paste("|", absorb)))
      fit <- feols(formula, data, weights = if (nzchar(weights)) ~w, fixef.rm = "none",
                   fixef.tol = 1e-10, notes = FALSE)
      correction <- if (startsWith(name, "hac")) ssc(K.adj = FALSE, G.adj = FALSE)
                    else ssc(G.df = "conventional")
      table <- coeftable(fit, vcov = covariances[[name]], ssc = correction)[slopes, ]
      emit(absorb, weights, name, slopes, digits(table[, 2]), digits(table[, 4]))
    }
  }
}

run_club_sandwich <- function() {
  suppressMessages(library(clubSandwich))
  emit("absorb", "weights", "groups", "term", "bse", "df", "joint_f", "joint_df")
  for (absorb in c("", "firm", "year", "firm+year", "firm+state_year")) {
    for (weights in c("", "w", "state_weight")) for (groups in c("firm", "state", "year")) {
      if (weights == "state_weight" && groups == "year") next
      effects <- sprintf("factor(%s)", strsplit(absorb, "+", fixed = TRUE)[[1]])
      design <- model.matrix(reformulate(c(slopes, effects)), data)
      decomposition <- qr(design)
      design <- design[, decomposition$pivot[seq_len(decomposition$rank)]]
      # Weights that vary within a cluster are applied to the rows; others are inverse variances.
      root <- if (weights == "w") sqrt(data$w) else 1
      X <- design * root
      response <- data$y * root
      fit <- lm(response ~ 0 + X, weights = if (weights == "state_weight") data$state_weight)
      covariance <- vcovCR(fit, data[[groups]], "CR2", inverse_var = TRUE)
      names <- paste0("X", slopes)
      table <- coef_test(fit, covariance, coefs = names)
      joint <- Wald_test(fit, constrain_zero(names), covariance, test = "HTZ")
      emit(absorb, weights, groups, slopes, digits(table$SE), digits(table$df_Satt),
           digits(joint$Fstat), digits(joint$df_denom))
    }
  }
}

if (commandArgs(TRUE) == "fixest") run_fixest() else run_club_sandwich()
