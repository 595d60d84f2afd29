// Sets each key that it reads, and answers "ok" or an error. Arguments: plain BINDING.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
)

func main() {
	client, err := connect(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	for keys := bufio.NewScanner(os.Stdin); keys.Scan(); {
		if err := set(context.Background(), client, keys.Text(), keys.Text()); err != nil {
			fmt.Printf("error: %q\n", err)
		} else {
			fmt.Println("ok")
		}
	}
}
