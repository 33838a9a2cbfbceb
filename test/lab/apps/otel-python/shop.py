"""A Flask app under OpenTelemetry's SDK. The OTEL_ variables name its resource, and where its logs go."""

import os

from flask import Flask
from opentelemetry import metrics
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.instrumentation.flask import FlaskInstrumentor
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from prometheus_client import start_http_server

metrics.set_meter_provider(MeterProvider(metric_readers=[PrometheusMetricReader()]))
start_http_server(int(os.environ["OTEL_EXPORTER_PROMETHEUS_PORT"]), "127.0.0.1")
logs = LoggerProvider()
logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))

app = Flask("shop")
FlaskInstrumentor().instrument_app(app)


@app.get("/healthz")
def health():
    return "ok"


@app.get("/answer/<int:status>")
def answer(status):
    return "", status


@app.get("/log/<int:count>")
def log(count):
    for _ in range(count):
        logs.get_logger("shop").emit(body="the cart has no total")
    logs.force_flush()
    return "ok"


app.run("127.0.0.1", int(os.environ["PORT"]))
