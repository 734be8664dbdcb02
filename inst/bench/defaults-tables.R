# The real tables of the `defaults` suite. Each is a function that gives its `x` and `y`.

# `drop` names identifiers and columns that give the outcome away.
real_table <- function(package, name, outcome, transform = identity, drop = NULL,
                       keep = function(table) TRUE) {
  function() {
    table <- as.data.frame(get(data(list = name, package = package, envir = environment())))
    table <- table[keep(table) & !is.na(table[[outcome]]), !names(table) %in% drop]
    table[] <- lapply(table, function(v) if (is.numeric(v)) as.double(v) else factor(v))
    list(x = table[names(table) != outcome], y = transform(table[[outcome]]))
  }
}

# The package's rules were chosen on these.
design_tables <- list(
  Ozone = real_table("mlbench", "Ozone", "V4"),
  BostonHousing = real_table("mlbench", "BostonHousing", "medv"),
  Sacramento = real_table("modeldata", "Sacramento", "price", log),
  concrete = real_table("modeldata", "concrete", "compressive_strength"),
  ames = real_table("modeldata", "ames", "Sale_Price", log),
  CPS1988 = real_table("AER", "CPS1988", "wage", log),
  diamonds = real_table("ggplot2", "diamonds", "price", log),
  Ionosphere = real_table("mlbench", "Ionosphere", "Class"),
  Pima = real_table("mlbench", "PimaIndiansDiabetes2", "diabetes"),
  attrition = real_table("modeldata", "attrition", "Attrition"),
  credit_data = real_table("modeldata", "credit_data", "Status"),
  spam = real_table("kernlab", "spam", "type"),
  mlc_churn = real_table("modeldata", "mlc_churn", "churn"),
  Fertility = real_table("AER", "Fertility", "morekids"),
  penguins = real_table("modeldata", "penguins", "species"),
  Vehicle = real_table("mlbench", "Vehicle", "Class"),
  hpc_data = real_table("modeldata", "hpc_data", "class"),
  Satellite = real_table("mlbench", "Satellite", "classes"),
  Hitters = real_table("ISLR", "Hitters", "Salary", log),
  College = real_table("ISLR", "College", "Outstate"),
  Wage = real_table("ISLR", "Wage", "logwage", drop = "wage"),
  Chicago = real_table("modeldata", "Chicago", "ridership", drop = "date"),
  flights = real_table(
    "nycflights13", "flights", "arr_delay",
    drop = c("year", "arr_time", "air_time", "tailnum", "time_hour", "hour", "minute"),
    keep = function(flights) flights$month <= 2
  ),
  HouseVotes84 = real_table("mlbench", "HouseVotes84", "Class"),
  cells = real_table("modeldata", "cells", "class", drop = "case"),
  HMDA = real_table("AER", "HMDA", "deny"),
  wa_churn = real_table("modeldata", "wa_churn", "churn"),
  Glass = real_table("mlbench", "Glass", "Type"),
  Vowel = real_table("mlbench", "Vowel", "Class", drop = "V1"),
  LetterRecognition = real_table("mlbench", "LetterRecognition", "lettr")
)

# These had no part in choosing them.
aside_tables <- list(
  HousePrices = real_table("AER", "HousePrices", "price", log),
  car_prices = real_table("modeldata", "car_prices", "Price", log),
  quakes = real_table("datasets", "quakes", "mag"),
  NMES1988 = real_table("AER", "NMES1988", "visits", log1p),
  hotel_rates = real_table("modeldata", "hotel_rates", "avg_price_per_room", drop = "arrival_date"),
  Sonar = real_table("mlbench", "Sonar", "Class"),
  SwissLabor = real_table("AER", "SwissLabor", "participation"),
  OJ = real_table("ISLR", "OJ", "Purchase"),
  stackoverflow = real_table("modeldata", "stackoverflow", "Remote"),
  lending_club = real_table("modeldata", "lending_club", "Class"),
  Auto = real_table("ISLR", "Auto", "origin", factor, drop = "name"),
  olive = real_table("dslabs", "olive", "area", drop = "region"),
  BankWages = real_table("AER", "BankWages", "job", function(job) factor(job, ordered = FALSE)),
  DNA = real_table("mlbench", "DNA", "Class"),
  Shuttle = real_table("mlbench", "Shuttle", "Class")
)
