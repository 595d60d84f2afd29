package kit

import (
	"crypto/rand"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// AdminCluster is Cluster with these fields in its spec, and one user, admin, who has a password and all rights.
// The kit logs in as admin. A cluster that is made again keeps its password.
func (e *Case) AdminCluster(name, fields string) *Cluster {
	e.Helper()
	return e.MakeWithAdmin(ValkeyCluster, name, fields)
}

// MakeWithAdmin is AdminCluster for any kind.
func (e *Case) MakeWithAdmin(kind, name, fields string) *Cluster {
	e.Helper()
	passwords, err := e.ReadSecret(name + "-users")
	if apierrors.IsNotFound(err) {
		passwords, err = Data{"admin": []byte(rand.Text())}, nil
		e.Secret(name+"-users", passwords)
	}
	e.Must(err)
	c := e.Make(kind, name, `{users: [{name: admin, permissions: "~* &* +@all"}], `+fields+`}`)
	c.User, c.Password = "admin", string(passwords["admin"])
	e.NeverShow(c.Password)
	return c
}
