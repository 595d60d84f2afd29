package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"
)

const serviceAccount = "/var/run/secrets/kubernetes.io/serviceaccount/"

// configMapRoots reads ca.crt through the API, because a mounted ConfigMap lags by up to 90 s.
// While the API server is away, it answers with what it last read.
func configMapRoots(name string) (func(context.Context) ([]byte, error), error) {
	namespace, err := os.ReadFile(serviceAccount + "namespace")
	if err != nil {
		return nil, fmt.Errorf("-ca-configmap works only in a pod: %w", err)
	}
	apiRoots, err := os.ReadFile(serviceAccount + "ca.crt")
	if err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(apiRoots)
	client := &http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{TLSClientConfig: config}}
	host := net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))
	url := fmt.Sprintf("https://%s/api/v1/namespaces/%s/configmaps/%s", host, namespace, name)

	var last atomic.Pointer[[]byte]
	return func(ctx context.Context) ([]byte, error) {
		roots, err := fetchRoots(ctx, client, url)
		if err == nil {
			last.Store(&roots)
		} else if known := last.Load(); known != nil {
			return *known, nil
		}
		return roots, err
	}, nil
}

func fetchRoots(ctx context.Context, client *http.Client, url string) ([]byte, error) {
	token, err := os.ReadFile(serviceAccount + "token")
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+string(token))
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("reading the CA ConfigMap: %s", response.Status)
	}
	var configMap struct{ Data map[string]string }
	err = json.NewDecoder(response.Body).Decode(&configMap)
	return []byte(configMap.Data["ca.crt"]), err
}
