"""Prefect tasks that fan the loop's stages out on Dask. No mathematics lives here."""

import os

# Prefect and its temporary server report usage unless told not to, before they are imported.
os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] = "false"
os.environ["PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY"] = "false"
os.environ["DO_NOT_TRACK"] = "1"
# The usual 20 seconds are too few for a first start on a busy machine.
os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "180")

LOOPBACK = "127.0.0.1"
