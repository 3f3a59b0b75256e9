"""reidnet's Prefect flows and its command line."""

import reid_tasks  # noqa: F401  (turns Prefect's usage reports off before Prefect is imported)
