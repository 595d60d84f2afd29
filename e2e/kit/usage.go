package kit

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
)

// Audit begins to note the operator's requests to the API server, reads too. The result gives those that have ended
// since. Lab only.
func (o *Operator) Audit() (requests func() ([]Request, error)) {
	path := filepath.Join(os.Getenv("LAB_STATE"), "logs", "audit.log")
	before, statErr := os.Stat(path)
	user := []byte(`"username":"system:serviceaccount:` + o.Release + ":")
	return func() (requests []Request, err error) {
		file, err := os.Open(path)
		if err := errors.Join(statErr, err); err != nil {
			return nil, err
		}
		defer file.Close()
		if _, err := file.Seek(before.Size(), io.SeekStart); err != nil {
			return nil, err
		}
		lines := bufio.NewScanner(file)
		lines.Buffer(nil, 1<<24)
		for lines.Scan() {
			var request Request
			// The first and last lines may be cut.
			if bytes.Contains(lines.Bytes(), user) && json.Unmarshal(lines.Bytes(), &request) == nil {
				requests = append(requests, request)
			}
		}
		return requests, lines.Err()
	}
}

// Process is a process of the lab's machine.
type Process int

// Usage is what a process has used so far.
type Usage struct {
	// CPU is its own time, and ChildCPU that of its descendants that have ended.
	CPU, ChildCPU time.Duration
	ResidentBytes int
	Parent        Process
}

// Linux reports CPU time in these units on every architecture.
const tick = 10 * time.Millisecond

// MainProcess finds process 1 of a pod's first container. Lab only.
func MainProcess(pod core.Pod) (Process, error) {
	var id string
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == pod.Spec.Containers[0].Name {
			_, id, _ = strings.Cut(status.ContainerID, "://")
		}
	}
	folders, err := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		if cgroups, _ := os.ReadFile(folder + "/cgroup"); id == "" || !bytes.Contains(cgroups, []byte(id)) {
			continue
		}
		status, _ := os.ReadFile(folder + "/status")
		for line := range strings.Lines(string(status)) {
			if strings.HasPrefix(line, "NSpid:") && strings.HasSuffix(line, "\t1\n") {
				pid, err := strconv.Atoi(filepath.Base(folder))
				return Process(pid), err
			}
		}
	}
	return 0, errors.Join(err, fmt.Errorf("%s has no process on this machine", pod.Name))
}

// Usage reads it from /proc.
func (p Process) Usage() (Usage, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p))
	if err != nil {
		return Usage{}, err
	}
	// The second field is a name in brackets, which may hold spaces. The numbers are those of proc_pid_stat(5).
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	field := func(number int) int { return must(strconv.Atoi(fields[number-3])) }
	return Usage{
		Parent:        Process(field(4)),
		CPU:           time.Duration(field(14)+field(15)) * tick,
		ChildCPU:      time.Duration(field(16)+field(17)) * tick,
		ResidentBytes: field(24) * os.Getpagesize(),
	}, nil
}
