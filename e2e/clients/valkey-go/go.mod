module valkey-go-client

go 1.26.0

require github.com/valkey-io/valkey-go v1.0.80

require golang.org/x/sys v0.50.0 // indirect
