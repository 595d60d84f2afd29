package kit

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// S3Keys are the two halves of an access key.
type S3Keys struct{ ID, Secret string }

// Data is the keys as a credentialsSecret holds them.
func (k S3Keys) Data() Data {
	return Data{"AWS_ACCESS_KEY_ID": []byte(k.ID), "AWS_SECRET_ACCESS_KEY": []byte(k.Secret)}
}

// The keys that the S3 server knows. The reader may only get objects.
var S3Owner, S3Reader = S3Keys{"owner", rand.Text()}, S3Keys{"reader", rand.Text()}

// seaweed is the S3 server that a run shares. It listens on the loopback address, so pods reach it only through a Bucket.
type seaweed struct {
	address string
	client  *minio.Client
}

var (
	sharedSeaweed = sync.OnceValues(startSeaweed)
	stopSeaweed   = func() {}
)

func startSeaweed() (*seaweed, error) {
	folder, err := os.MkdirTemp("", "e2e-s3-")
	if err != nil {
		return nil, err
	}
	identities := fmt.Appendf(nil, `{"identities": [
		{"name": "owner", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin"]},
		{"name": "reader", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Read"]}]}`,
		S3Owner.ID, S3Owner.Secret, S3Reader.ID, S3Reader.Secret)
	config := filepath.Join(folder, "s3.json")
	log, err := os.Create(filepath.Join(folder, "log"))
	if err := errors.Join(err, os.WriteFile(config, identities, 0o600)); err != nil {
		return nil, err
	}
	defer log.Close()

	// Each bucket takes volumes of its own, which are empty files until they are written.
	args := []string{"server", "-dir=" + folder, "-ip=127.0.0.1", "-s3", "-s3.config=" + config, "-s3.port.iceberg=0",
		"-volume.max=10000", "-master.volumeSizeLimitMB=4096", "-master.telemetry=false"}
	flags := []string{"s3.port", "s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc"}
	ports, err := freePorts(len(flags))
	if err != nil {
		return nil, err
	}
	for i, flag := range flags {
		args = append(args, fmt.Sprintf("-%s=%d", flag, ports[i]))
	}
	server := exec.Command("weed", args...)
	server.Stdout, server.Stderr = log, log
	endWithThisProcess(server)
	if err := server.Start(); err != nil {
		return nil, fmt.Errorf("%w; `lab tools` installs it", err)
	}
	stopSeaweed = func() {
		server.Process.Kill()
		server.Wait()
		os.RemoveAll(folder)
		for _, port := range ports {
			sockets, _ := filepath.Glob(fmt.Sprintf("/tmp/seaweedfs-*-%d.sock", port))
			for _, socket := range sockets {
				os.Remove(socket)
			}
		}
	}

	s := &seaweed{address: fmt.Sprint("127.0.0.1:", ports[0])}
	s.client, err = minio.New(s.address, &minio.Options{Creds: credentials.NewStaticV4(S3Owner.ID, S3Owner.Secret, ""), Region: "us-east-1"})
	if err != nil {
		return nil, err
	}
	if err := poll(func() error { _, err := s.client.ListBuckets(ctx); return err }); err != nil {
		output, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("the S3 server did not start: %w\n%s", err, output)
	}
	return s, nil
}

// freePorts lie below those that Linux gives to clients, so that none is taken before the server has started.
func freePorts(count int) (ports []int, err error) {
	for port := 20000 + os.Getpid()%1000*10; len(ports) < count; port++ {
		if port >= 32768 {
			return nil, errors.New("there are too few free ports")
		}
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			defer listener.Close()
			ports = append(ports, port)
		}
	}
	return ports, nil
}
