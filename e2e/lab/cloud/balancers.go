package main

import (
	"errors"
	"net/netip"
	"slices"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// mark is both the finalizer and the annotation.
	mark = "lab.valkey.io/load-balancer"
	// In a namespace with this label, no Service gets an address. Those that have one keep it.
	pendingLabel = "lab.valkey.io/addresses-pending"
)

func (c *cloud) balance() (err error) {
	for _, service := range all[core.Service](c.services) {
		err = errors.Join(err, c.advance(service))
	}
	return err
}

// advance makes one write at most. The watch brings the Service back for the next.
func (c *cloud) advance(service *core.Service) (err error) {
	client, options := c.kube.CoreV1().Services(service.Namespace), meta.UpdateOptions{FieldManager: "lab-cloud"}
	wanted := service.Spec.Type == core.ServiceTypeLoadBalancer && service.DeletionTimestamp == nil
	marked := slices.Contains(service.Finalizers, mark)
	switch {
	case !wanted && marked:
		service.Finalizers = slices.DeleteFunc(service.Finalizers, func(name string) bool { return name == mark })
		delete(service.Annotations, mark)
		_, err = client.Update(ctx, service, options)
	case !wanted || len(service.Status.LoadBalancer.Ingress) > 0:
		// Marks that somebody has removed are not put back, so that a case can see the loss.
	case !marked:
		service.Finalizers = append(service.Finalizers, mark)
		meta.SetMetaDataAnnotation(&service.ObjectMeta, mark, string(service.UID))
		_, err = client.Update(ctx, service, options)
	case !c.labelled(service.Namespace, pendingLabel):
		service.Status.LoadBalancer.Ingress = []core.LoadBalancerIngress{{IP: c.addressFor(service).String()}}
		_, err = client.UpdateStatus(ctx, service, options)
	}
	return err
}

// addressFor ends as the cluster IP does, which makes it unique.
func (c *cloud) addressFor(service *core.Service) netip.Addr {
	bytes, hostPart := c.addresses.Addr().AsSlice(), c.addresses.Bits()/8
	copy(bytes[hostPart:], netip.MustParseAddr(service.Spec.ClusterIP).AsSlice()[hostPart:])
	address, _ := netip.AddrFromSlice(bytes)
	return address
}
