"""Any tracker's files: `finding` pairs them with videos, and `reading` gives their boxes."""
