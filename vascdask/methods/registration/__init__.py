"""Match two vessel graphs: Almasi's chapter 5, for any degree and with no landmarks. Plain functions of arrays."""
