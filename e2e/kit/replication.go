package kit

import (
	"encoding/json"
	"errors"
	"slices"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// AppointmentAnnotation is where a shard's StatefulSet records its primary.
	AppointmentAnnotation = "valkey.io/appointment"

	roleLabel  = "valkey.io/role"
	pauseField = "paused_timeout_milliseconds"
)

// Appointment is the operator's record of who leads a shard of a Valkey or a pool, by the ordinals of pods.
type Appointment struct {
	// Successor is set while a switchover is under way.
	Primary, Successor *int
	Text               string `json:"-"`
}

// Appointment reads a shard's record.
func (c *Cluster) Appointment(shard int) (Appointment, error) {
	set, err := Kube.AppsV1().StatefulSets(c.e.Namespace).Get(ctx, c.ShardObject(shard), meta.GetOptions{})
	if err != nil {
		return Appointment{}, err
	}
	appointment := Appointment{Text: set.Annotations[AppointmentAnnotation]}
	err = json.Unmarshal([]byte(appointment.Text), &appointment)
	return appointment, err
}

// Routed is the one pod that the client Service of a shard of a Valkey or a pool selects.
func (c *Cluster) Routed(shard int) (pod string, err error) {
	service, err := Kube.CoreV1().Services(c.e.Namespace).Get(ctx, c.ClientService(shard), meta.GetOptions{})
	if err != nil {
		return "", err
	}
	return service.Spec.Selector["statefulset.kubernetes.io/pod-name"], nil
}

// Fenced says that the node holds back every write, as the old primary does in a switchover.
func (n Node) Fenced() (bool, error) {
	left, err := n.Number("clients", pauseField)
	return left > 0, err
}

// replicates is the health of a node outside a cluster.
func (n Node) replicates(all []Node) error {
	fenced, err := n.Fenced()
	err = errors.Join(err, Same("Ready", IsReady(n.Pod), true), Same("fenced", fenced, false), Same("its label", n.Labels[roleLabel], n.Role))
	if n.Role == "primary" {
		routed, routeErr := n.c.Routed(n.Shard)
		return errors.Join(err, routeErr, Same("the pod of the client Service", routed, n.Name))
	}
	i := slices.IndexFunc(all, func(other Node) bool { return other.Shard == n.Shard && other.Role == "primary" })
	if i < 0 {
		return errors.New("its shard has no primary")
	}
	own, ownErr := n.Fields("INFO", "replication")
	primarys, primaryErr := all[i].Fields("INFO", "replication")
	return errors.Join(err, ownErr, primaryErr,
		Same("master_link_status", own["master_link_status"], "up"),
		Same("the history that it follows", own["master_replid"], primarys["master_replid"]))
}
