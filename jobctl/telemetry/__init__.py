"""Exports spans and metrics to an OpenTelemetry collector, in a process of its own."""
