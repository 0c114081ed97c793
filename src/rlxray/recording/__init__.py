"""Recording a training while it runs, without changing it."""
