package main

import (
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/getsentry/sentry-go"
	sentryhttp "github.com/getsentry/sentry-go/http"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

var requests = promauto.NewCounterVec(
	prometheus.CounterOpts{Name: "http_requests_total", Help: "Requests by handler and status."},
	[]string{"handler", "code", "method"},
)

// recovering answers a panic with a 500, as the usual routers do. Bare net/http would drop the connection.
func recovering(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			if recover() != nil {
				http.Error(w, "sorry", http.StatusInternalServerError)
			}
		}()
		next.ServeHTTP(w, r)
	}
}

func route(path string, handler http.HandlerFunc) {
	reported := sentryhttp.New(sentryhttp.Options{Repanic: true}).Handle(handler)
	counter := requests.MustCurryWith(prometheus.Labels{"handler": path})
	http.Handle(path, promhttp.InstrumentHandlerCounter(counter, naming(waiting(path, recovering(reported)))))
}

func naming(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if os.Getenv("LAB_RELEASE_HEADER") != "" {
			w.Header().Set("X-Release", os.Getenv("SENTRY_RELEASE"))
		}
		next.ServeHTTP(w, r)
	}
}

// waiting stands for the time that a real handler spends in its database.
func waiting(path string, next http.Handler) http.HandlerFunc {
	ms, _ := strconv.Atoi(os.Getenv("LAB_WAIT_MS"))
	return func(w http.ResponseWriter, r *http.Request) {
		if path != "/healthz" {
			time.Sleep(time.Duration(ms) * time.Millisecond)
		}
		next.ServeHTTP(w, r)
	}
}

var views atomic.Int64

func products(w http.ResponseWriter, _ *http.Request) {
	if os.Getenv("LAB_FAULT") == "slow" {
		time.Sleep(3 * time.Second)
	}
	if every, err := strconv.ParseInt(os.Getenv("LAB_NOISE_EVERY"), 10, 64); err == nil && views.Add(1)%every == 0 {
		panic("the stock service timed out")
	}
	io.WriteString(w, "products")
}

func search(w http.ResponseWriter, _ *http.Request) {
	time.Sleep(time.Second)
	io.WriteString(w, "found")
}

func refund(w http.ResponseWriter, _ *http.Request) {
	if os.Getenv("LAB_FAULT") == "refund" {
		w.WriteHeader(http.StatusInternalServerError)
	}
}

func checkout(w http.ResponseWriter, _ *http.Request) {
	switch os.Getenv("LAB_FAULT") {
	case "exception":
		var totals map[string]int
		totals["cart"] = 1
	case "uncaptured":
		http.Error(w, "sorry", http.StatusInternalServerError)
	case "signed out":
		w.WriteHeader(http.StatusUnauthorized)
	default:
		io.WriteString(w, "paid")
	}
}

func main() {
	if err := sentry.Init(sentry.ClientOptions{}); err != nil {
		log.Fatal(err)
	}
	if os.Getenv("LAB_BEACON") != "" {
		sentry.CaptureMessage("release started")
	}
	route("/healthz", func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "ok") })
	route("/products", products)
	route("/search", search)
	route("/refund", refund)
	route("/checkout", checkout)
	http.Handle("/metrics", promhttp.Handler())
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil))
}
