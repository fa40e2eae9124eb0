"""Many workloads on many machines: a study's file, its jobs, their executors and the results."""
