package kit

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/minio/minio-go/v7"
)

// Bucket is on a real S3 server, which checks every signature. Pods reach it through a proxy of its own, where a case
// can hold, refuse or cut their requests. The case's own calls go past that proxy. Lab only.
type Bucket struct {
	Name, Endpoint string
	// Client has all rights.
	Client *minio.Client

	e       *Case
	ca      *Cert
	forward http.Handler

	mu       sync.Mutex
	fault    *Fault
	requests []S3Request
}

// S3Request is one that a pod has sent.
type S3Request struct{ Method, Key, From string }

// Bucket makes an empty bucket behind http, and grants it to the case's namespace.
func (e *Case) Bucket() *Bucket { e.Helper(); return e.BucketUnder(nil) }

// BucketUnder is Bucket behind https, with a certificate of that CA.
func (e *Case) BucketUnder(ca *Cert) *Bucket {
	e.Helper()
	server, err := sharedSeaweed()
	e.Must(err)
	b := &Bucket{Name: uniqueName("bucket"), Client: server.client, e: e, ca: ca}
	e.Must(b.Client.MakeBucket(ctx, b.Name, minio.MakeBucketOptions{}))
	// It keeps the Host header, which is signed.
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: server.address})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	b.forward = proxy
	b.Endpoint = e.serveToPods(http.HandlerFunc(b.serve), ca)
	b.Grant(e, S3Owner)
	return b
}

// hubAddress is where pods reach this process, as they do the API server.
func hubAddress() string { return must(url.Parse(restConfig.Host)).Hostname() }

func (e *Case) listenForPods() net.Listener {
	e.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(hubAddress(), "0"))
	e.Must(err)
	return listener
}

// serveToPods gives the URL of a server that lasts as long as the case. With a CA it is https.
func (e *Case) serveToPods(handler http.Handler, ca *Cert) string {
	e.Helper()
	server := &httptest.Server{Listener: e.listenForPods(), Config: &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}}
	if ca == nil {
		server.Start()
	} else {
		leaf := ca.Leaf(nil, func(c *Cert) { c.IPAddresses = []net.IP{net.ParseIP(hubAddress())} })
		server.TLS = &tls.Config{Certificates: []tls.Certificate{*leaf.Pair()}}
		server.StartTLS()
	}
	e.Cleanup(func() { server.Config.Close() })
	return server.URL
}

// Grant puts what S3 refers to in a case's namespace: these keys in the Secret s3, and any CA in the ConfigMap s3-ca.
func (b *Bucket) Grant(to *Case, keys S3Keys) {
	to.Helper()
	to.Secret("s3", keys.Data())
	to.NeverShow(keys.Secret)
	if b.ca != nil {
		to.ConfigMap("s3-ca", map[string]string{"ca.crt": string(b.ca.PEM())})
	}
}

// S3 is the YAML of an s3 block for the bucket, with these further fields.
func (b *Bucket) S3(fields ...string) string {
	fields = append(fields, "bucket: "+b.Name, fmt.Sprintf("endpoint: %q", b.Endpoint), "credentialsSecret: s3")
	if b.ca != nil {
		fields = append(fields, "caBundle: {configMapName: s3-ca, key: ca.crt}")
	}
	return "{" + strings.Join(fields, ", ") + "}"
}

// Put stores an object.
func (b *Bucket) Put(key string, content []byte) {
	b.e.Helper()
	_, err := b.Client.PutObject(ctx, b.Name, key, bytes.NewReader(content), int64(len(content)), minio.PutObjectOptions{})
	b.e.Must(err)
}

// Get reads an object.
func (b *Bucket) Get(key string) []byte {
	b.e.Helper()
	object, err := b.Client.GetObject(ctx, b.Name, key, minio.GetObjectOptions{})
	b.e.Must(err)
	defer object.Close()
	content, err := io.ReadAll(object)
	b.e.Must(err)
	return content
}

// Objects gives the ETag of every object under a prefix, by its key.
func (b *Bucket) Objects(prefix string) map[string]string {
	b.e.Helper()
	objects := map[string]string{}
	for object := range b.Client.ListObjects(ctx, b.Name, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		b.e.Must(object.Err)
		objects[object.Key] = object.ETag
	}
	return objects
}

// Keys are those of Objects, in order.
func (b *Bucket) Keys(prefix string) []string { b.e.Helper(); return sortedKeys(b.Objects(prefix)) }

// Unfinished gives the keys of multipart uploads that were neither completed nor aborted.
func (b *Bucket) Unfinished() (keys []string) {
	b.e.Helper()
	for upload := range b.Client.ListIncompleteUploads(ctx, b.Name, "", true) {
		b.e.Must(upload.Err)
		keys = append(keys, upload.Key)
	}
	return keys
}

// Requests are all that pods have sent so far.
func (b *Bucket) Requests() []S3Request {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clip(b.requests)
}

// Fault befalls the requests with one method for keys that end alike, until it ends or the bucket gets another.
type Fault struct {
	b              *Bucket
	method, suffix string
	strike         func(*Fault, http.ResponseWriter, *http.Request)
	struck         atomic.Bool
	ended          chan struct{}
}

// Hold keeps such requests waiting, and so keeps a Job running.
func (b *Bucket) Hold(method, suffix string) *Fault {
	return b.inject(method, suffix, func(f *Fault, w http.ResponseWriter, r *http.Request) {
		// Only once the body is read does the server notice a client that has gone.
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		select {
		case <-f.ended:
			r.Body = io.NopCloser(bytes.NewReader(body))
			b.forward.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
}

// Refuse answers such requests with 403 and that code of S3, such as the QuotaExceeded of a full bucket.
func (b *Bucket) Refuse(method, suffix, code string) *Fault {
	return b.inject(method, suffix, func(_ *Fault, w http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/xml")
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, `<?xml version="1.0" encoding="UTF-8"?><Error><Code>%s</Code><BucketName>%s</BucketName></Error>`, code, b.Name)
	})
}

// CutOnce closes the connection of the first such request in the middle of its body, or else of its answer.
func (b *Bucket) CutOnce(method, suffix string) *Fault {
	var cut atomic.Bool
	return b.inject(method, suffix, func(_ *Fault, w http.ResponseWriter, r *http.Request) {
		if cut.Swap(true) {
			b.forward.ServeHTTP(w, r)
			return
		}
		if r.ContentLength > 0 {
			io.CopyN(io.Discard, r.Body, r.ContentLength/2)
			panic(http.ErrAbortHandler)
		}
		answer := httptest.NewRecorder()
		b.forward.ServeHTTP(answer, r)
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		w.Write(answer.Body.Next(answer.Body.Len() / 2))
		http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
}

func (b *Bucket) inject(method, suffix string, strike func(*Fault, http.ResponseWriter, *http.Request)) *Fault {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fault = &Fault{b: b, method: method, suffix: suffix, strike: strike, ended: make(chan struct{})}
	return b.fault
}

// Await waits until a request has met the fault.
func (f *Fault) Await() {
	f.b.e.Helper()
	f.b.e.Eventually(fmt.Sprintf("a pod sends %s *%s", f.method, f.suffix), func() error { return Same("sent", f.struck.Load(), true) })
}

// End lets all requests through, those that wait too.
func (f *Fault) End() {
	f.b.mu.Lock()
	defer f.b.mu.Unlock()
	if f.b.fault == f {
		f.b.fault = nil
	}
	close(f.ended)
}

func (b *Bucket) serve(w http.ResponseWriter, r *http.Request) {
	from, _, _ := net.SplitHostPort(r.RemoteAddr)
	key := strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/"+b.Name), "/")
	method := r.Method
	// Many objects are deleted at once by a POST.
	if r.URL.Query().Has("delete") {
		method = http.MethodDelete
	}
	b.mu.Lock()
	b.requests = append(b.requests, S3Request{Method: method, Key: key, From: from})
	fault := b.fault
	b.mu.Unlock()
	if fault == nil || fault.method != method || !strings.HasSuffix(key, fault.suffix) {
		b.forward.ServeHTTP(w, r)
		return
	}
	fault.struck.Store(true)
	fault.strike(fault, w, r)
}
