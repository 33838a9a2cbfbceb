import os

from django.http import HttpResponse
from django.urls import include, path

FAULT = os.environ.get("LAB_FAULT")


def health(request):
    return HttpResponse("ok")


def products(request):
    return HttpResponse("products")


def checkout(request):
    if FAULT == "exception":
        raise TypeError("the cart has no total")
    if FAULT == "uncaptured":
        return HttpResponse("sorry", status=500)
    return HttpResponse("paid")


urlpatterns = [
    path("healthz", health),
    path("products", products),
    path("checkout", checkout),
    path("", include("django_prometheus.urls")),
]
