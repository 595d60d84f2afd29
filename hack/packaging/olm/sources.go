package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	stream "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

type chart struct {
	Name, Version, KubeVersion string
	Keywords                   []string
}

func readChart(source string) (chart chart, err error) {
	text, err := os.ReadFile(filepath.Join(source, "charts/valkey-tls-operator/Chart.yaml"))
	if err != nil {
		return chart, err
	}
	err = yaml.Unmarshal(text, &chart)
	return chart, err
}

func readObjects(path string) ([]unstructured.Unstructured, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var objects []unstructured.Unstructured
	for decoder := stream.NewYAMLToJSONDecoder(file); ; {
		var object unstructured.Unstructured
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if len(object.Object) > 0 {
			objects = append(objects, object)
		}
	}
}

func readExamples(source string) (examples []map[string]any, err error) {
	objects, err := readObjects(filepath.Join(source, "hack/packaging/olm/examples.yaml"))
	for _, object := range objects {
		examples = append(examples, object.Object)
	}
	return examples, err
}

func convert[T any](object unstructured.Unstructured) (typed T, err error) {
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed)
	return typed, err
}
