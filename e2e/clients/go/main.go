// Sets each key that it reads, and answers "ok" or an error.
package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
)

func main() {
	client := connect(os.Args[1], os.Args[2])
	for keys := bufio.NewScanner(os.Stdin); keys.Scan(); {
		if err := client.Set(context.Background(), keys.Text(), keys.Text(), 0).Err(); err != nil {
			fmt.Printf("error: %q\n", err)
		} else {
			fmt.Println("ok")
		}
	}
}
