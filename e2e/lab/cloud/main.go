// Cloud stands in for a cloud's load-balancer controller and for external-dns. It keeps no state of its own.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net/netip"
	"os"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

var (
	ctx       = context.Background()
	tlsRoutes = schema.GroupVersionResource{Group: "gateway.networking.k8s.io", Version: "v1", Resource: "tlsroutes"}
)

type cloud struct {
	zones     string
	addresses netip.Prefix
	gateway   netip.Addr

	kube                                kubernetes.Interface
	services, namespaces, nodes, routes cache.Store
	changed                             chan struct{}
}

func main() {
	c := &cloud{changed: make(chan struct{}, 1)}
	flag.StringVar(&c.zones, "zones", ".", "the folder for the zone files")
	flag.TextVar(&c.addresses, "range", netip.Prefix{}, "the addresses of load balancers, as many as there are for Services")
	flag.TextVar(&c.gateway, "gateway", netip.Addr{}, "the Gateway's address")
	flag.Parse()
	if err := c.connect(); err != nil {
		log.Fatal(err)
	}
	for {
		var retry <-chan time.Time
		if err := errors.Join(c.balance(), c.publish()); err != nil {
			log.Print(err)
			retry = time.After(time.Second)
		}
		select {
		case <-c.changed:
		case <-retry:
		}
	}
}

func (c *cloud) connect() error {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	config.QPS = -1
	c.kube = kubernetes.NewForConfigOrDie(config)
	client := dynamic.NewForConfigOrDie(config)
	c.services = c.follow(client.Resource(core.SchemeGroupVersion.WithResource("services")))
	c.namespaces = c.follow(client.Resource(core.SchemeGroupVersion.WithResource("namespaces")))
	c.nodes = c.follow(client.Resource(core.SchemeGroupVersion.WithResource("nodes")))
	if _, err := client.Resource(tlsRoutes).List(ctx, meta.ListOptions{Limit: 1}); apierrors.IsNotFound(err) {
		c.routes = cache.NewStore(cache.MetaNamespaceKeyFunc)
	} else {
		c.routes = c.follow(client.Resource(tlsRoutes))
	}
	return nil
}

// follow returns once the store is full.
func (c *cloud) follow(resource dynamic.ResourceInterface) cache.Store {
	wake := func(any) {
		select {
		case c.changed <- struct{}{}:
		default:
		}
	}
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &unstructured.Unstructured{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options meta.ListOptions) (runtime.Object, error) {
				return resource.List(ctx, options)
			},
			WatchFuncWithContext: func(ctx context.Context, options meta.ListOptions) (watch.Interface, error) {
				return resource.Watch(ctx, options)
			},
		},
		Handler: cache.ResourceEventHandlerFuncs{AddFunc: wake, DeleteFunc: wake, UpdateFunc: func(_, item any) { wake(item) }},
	})
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	return store
}

func all[T any](store cache.Store) (objects []*T) {
	for _, item := range store.List() {
		object := new(T)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.(*unstructured.Unstructured).Object, object); err != nil {
			log.Fatal(err)
		}
		objects = append(objects, object)
	}
	return objects
}

func (c *cloud) labelled(namespace, label string) bool {
	item, found, _ := c.namespaces.GetByKey(namespace)
	return found && item.(*unstructured.Unstructured).GetLabels()[label] == "true"
}
