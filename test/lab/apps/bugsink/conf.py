# Bugsink on SQLite in the working folder, with no worker, no mail and no reports home.
import os

from bugsink.settings.default import *

SECRET_KEY = "only for tests " * 4
ALLOWED_HOSTS = ["127.0.0.1"]
DATABASES["default"]["NAME"] = "db.sqlite3"
DATABASES["snappea"]["NAME"] = "snappea.sqlite3"
SNAPPEA = {"TASK_ALWAYS_EAGER": True}
EMAIL_BACKEND = "django.core.mail.backends.dummy.EmailBackend"
BUGSINK = {
    "BASE_URL": f"http://127.0.0.1:{os.environ['PORT']}",
    "PHONEHOME": False,
    "INGEST_STORE_BASE_DIR": "ingest",
    "MAX_EVENTS_PER_PROJECT_PER_5_MINUTES": int(os.environ["LAB_QUOTA"]),
    "MAX_EVENTS_PER_5_MINUTES": 100_000,
}
