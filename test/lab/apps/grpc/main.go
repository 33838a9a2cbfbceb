// A gRPC server with go-grpc-prometheus. GET /call?code=N makes one call to it that ends with that code, and
// GET /check one health check. GET /observe?code=N&seconds=S adds to a histogram that has only native buckets.
package main

import (
	"context"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"

	grpcprom "github.com/grpc-ecosystem/go-grpc-prometheus"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"
)

var durations = promauto.NewHistogramVec(
	prometheus.HistogramOpts{Name: "http_request_duration_seconds", Help: "Durations.", NativeHistogramBucketFactor: 1.1},
	[]string{"handler", "code"},
)

type shop struct {
	testpb.UnimplementedTestServiceServer
}

func (shop) UnaryCall(_ context.Context, request *testpb.SimpleRequest) (*testpb.SimpleResponse, error) {
	return &testpb.SimpleResponse{}, status.Error(codes.Code(request.ResponseStatus.Code), "as asked")
}

func serve() *grpc.ClientConn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer(grpc.UnaryInterceptor(grpcprom.UnaryServerInterceptor))
	testpb.RegisterTestServiceServer(server, shop{})
	healthpb.RegisterHealthServer(server, health.NewServer())
	grpcprom.Register(server)
	go server.Serve(listener)
	connection, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Fatal(err)
	}
	return connection
}

func main() {
	connection := serve()
	http.HandleFunc("/call", func(_ http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.FormValue("code"))
		request := &testpb.SimpleRequest{ResponseStatus: &testpb.EchoStatus{Code: int32(code)}}
		testpb.NewTestServiceClient(connection).UnaryCall(r.Context(), request)
	})
	http.HandleFunc("/check", func(_ http.ResponseWriter, r *http.Request) {
		healthpb.NewHealthClient(connection).Check(r.Context(), &healthpb.HealthCheckRequest{})
	})
	http.HandleFunc("/observe", func(_ http.ResponseWriter, r *http.Request) {
		seconds, _ := strconv.ParseFloat(r.FormValue("seconds"), 64)
		durations.WithLabelValues("/checkout", r.FormValue("code")).Observe(seconds)
	})
	http.Handle("/metrics", promhttp.Handler())
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil))
}
