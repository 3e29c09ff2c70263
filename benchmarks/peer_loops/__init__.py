"""The programs that users would otherwise write. Each is started as the service is, with `run CONFIG`."""
