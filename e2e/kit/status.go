package kit

import (
	"fmt"
	"slices"
	"strings"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Status is the status of any kind.
type Status struct {
	// Seen is when the watch delivered it.
	Seen time.Time `json:"-"`

	State, Reason      string
	Version            string
	ObservedGeneration int64
	ReadyShards        int
	BoundVolumes       int
	Updated            string
	// Primary is of a Valkey, and Shards are of a pool.
	Primary string
	Shards  []struct {
		Index            int
		Primary, Service string
	}
	ObservedSwitchoverRequest, ObservedPasswordRequest string

	ExternalEndpoints []Endpoint

	Fleet struct {
		Paused               bool
		Turn                 string
		Position             int
		StuckAt, CompletedAt time.Time
	}

	Backup struct {
		LastCompleted, LastFailed, Running           string
		LastCompletedAt, LastFailedAt, NextAt, DueAt time.Time
	}
	Bootstrap struct {
		Phase        string
		Keys         int
		LagBytes     int64
		SourceLostAt time.Time
	}

	Conditions []meta.Condition
	Warnings   []struct{ Reason, Message string }
	Binding    struct{ Name string }
	Nodes      []NodeStatus
	Sentinel   struct {
		Ready  string
		Quorum int
		Nodes  []NodeStatus
	}
	Users      []UserStatus
	Injections []struct{ Kind, Namespace, Name, User, State string }
	TLS        struct {
		Mode, Phase, Fingerprint, Issuer string
		Revision, UpdatedNodes           int
		RenewalTime, NotAfter            time.Time
		// Served is what the nodes showed in handshakes. The other fields are about the newest certificate.
		Served struct {
			Fingerprint, Serial string
			Revision            int
			NotBefore, NotAfter time.Time
		}
		Trust []struct {
			Fingerprint, Subject, TrustedFor string
			NotAfter, RetireAt, PublishedAt  time.Time
		}
		AwaitedRoot    string
		ForwardSecrecy bool
		History        []Rotation
	}
}

// NodeStatus is an entry of status.nodes or status.sentinel.nodes.
type NodeStatus struct {
	Pod, Role, Fingerprint, Version string
	Shard                           int
	NotAfter                        time.Time
}

// Rotation is an entry of status.tls.history.
type Rotation struct {
	Start, End                   time.Time
	Cause, Method, Outcome       string
	Fingerprint, PeerFingerprint string
}

// UserStatus is an entry of status.users.
type UserStatus struct {
	Name     string
	Password struct {
		Secret                  string
		ChangedAt, OverlapUntil time.Time
	}
	Certificate struct {
		Secret, Fingerprint, Root      string
		ChangedAt, NotBefore, NotAfter time.Time
	}
}

// User gives the entry of that user, or an empty one.
func (s Status) User(name string) UserStatus {
	for _, user := range s.Users {
		if user.Name == name {
			return user
		}
	}
	return UserStatus{}
}

// Injection gives the state of delivery to an object, or "" if status does not list it.
func (s Status) Injection(kind, namespace, name string) string {
	for _, injection := range s.Injections {
		if injection.Kind == kind && injection.Namespace == namespace && injection.Name == name {
			return injection.State
		}
	}
	return ""
}

// rootsFor gives the sorted fingerprints of the roots that are trusted for "Servers" or for "Clients".
func (s Status) rootsFor(purpose string) (roots []string) {
	for _, root := range s.TLS.Trust {
		if root.TrustedFor == "" || strings.Contains(root.TrustedFor, purpose) {
			roots = append(roots, root.Fingerprint)
		}
	}
	slices.Sort(roots)
	return roots
}

// Condition gives the condition of that type, or an empty one.
func (s Status) Condition(kind string) meta.Condition {
	for _, condition := range s.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return meta.Condition{}
}

// Has matches a condition against "Ready=True", "TLSReady=False/KeysMissing" or, for any status, "TLSReady/ExpiringSoon".
// Its message must hold every part.
func (s Status) Has(pattern string, messageParts ...string) bool {
	head, reason, _ := strings.Cut(pattern, "/")
	kind, status, _ := strings.Cut(head, "=")
	c := s.Condition(kind)
	return c.Type != "" && (status == "" || string(c.Status) == status) && (reason == "" || c.Reason == reason) &&
		containsAll(c.Message, messageParts)
}

// Warns says that there is a warning of that reason, whose message holds every part.
func (s Status) Warns(reason string, messageParts ...string) bool {
	for _, warning := range s.Warnings {
		if warning.Reason == reason && containsAll(warning.Message, messageParts) {
			return true
		}
	}
	return false
}

// Settled says that the cluster serves, and that the operator has nothing left to do.
func (s Status) Settled() bool { return s.Has("Ready=True") && s.Has("Progressing=False") }

// Primaries are the pods that the client Services of a Valkey or a pool lead to, by shard.
func (s Status) Primaries() (pods []string) {
	if s.Primary != "" {
		return []string{s.Primary}
	}
	for _, shard := range s.Shards {
		pods = append(pods, shard.Primary)
	}
	return pods
}

// Brief is the status on one line, without messages.
func (s Status) Brief() string {
	text := fmt.Sprintf("gen %d %s %s %s %s %.8s", s.ObservedGeneration, s.State, s.Updated, s.TLS.Mode, s.TLS.Phase, s.TLS.Fingerprint)
	for _, primary := range s.Primaries() {
		text += " " + primary
	}
	if s.Sentinel.Ready != "" {
		text += " sentinels " + s.Sentinel.Ready
	}
	if s.Bootstrap.Phase != "" {
		text += " bootstrap " + s.Bootstrap.Phase
	}
	if s.Backup.Running != "" {
		text += " backing up " + s.Backup.Running
	}
	for _, c := range s.Conditions {
		text += fmt.Sprintf(" %s=%s/%s", c.Type, c.Status, c.Reason)
	}
	return text
}

func (s Status) String() string {
	text := s.Brief()
	for _, c := range s.Conditions {
		text += fmt.Sprintf("\n  %s: %s", c.Type, c.Message)
	}
	for _, endpoint := range s.ExternalEndpoints {
		text += fmt.Sprintf("\n  outside: %s %s", endpoint.Address(), endpoint.Pod)
	}
	for _, warning := range s.Warnings {
		text += fmt.Sprintf("\n  warning %s: %s", warning.Reason, warning.Message)
	}
	return text
}
