# A profile under which R collects garbage at every allocation within the engine's calls, which
# shows values that the glue has not protected. That is slow, so each function's first calls are
# tortured, and then ever fewer.

setHook(packageEvent("ellboost", "onLoad"), function(...) {
  tortured <- function(fun) {
    calls <- 0
    force(fun)
    function(...) {
      calls <<- calls + 1
      if (calls <= 4 || log2(calls) %% 1 == 0) {
        list(...)
        on.exit(gctorture(FALSE))
        gctorture(TRUE)
      }
      # The tests' handlers would take minutes.
      withCallingHandlers(fun(...), condition = function(condition) gctorture(FALSE))
    }
  }
  namespace <- asNamespace("ellboost")
  for (name in ls(namespace, pattern = "^engine_")) {
    unlockBinding(name, namespace)
    assign(name, tortured(namespace[[name]]), namespace)
  }
})
