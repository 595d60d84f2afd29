// Sets each key that it reads, and answers "ok" or an error.
// Arguments: cluster ADDRESS DIRECTORY, plain BINDING, ring BINDING, or sentinel BINDING.
package main

import (
	"bufio"
	"context"
	"fmt"
	"os"

	"github.com/redis/go-redis/v9"
)

func main() {
	var client redis.UniversalClient
	switch os.Args[1] {
	case "cluster":
		client = binding(os.Args[3]).cluster(os.Args[2])
	case "ring":
		client = binding(os.Args[2]).ring()
	case "sentinel":
		client = binding(os.Args[2]).sentinel()
	default:
		client = binding(os.Args[2]).client()
	}
	for keys := bufio.NewScanner(os.Stdin); keys.Scan(); {
		if err := client.Set(context.Background(), keys.Text(), keys.Text(), 0).Err(); err != nil {
			fmt.Printf("error: %q\n", err)
		} else {
			fmt.Println("ok")
		}
	}
}
