# shellcheck shell=sh

# The start script holds a primary whose volume may be behind its replicas, and the operator lets it go.
is_held() {
  [ -e /data/held ] || return 1
  users=$(ask acl users)
  case $users in *@HELD_USER@*) return 0 ;; *_probe*) rm /data/held && return 1 ;; esac
}

has_lost_its_primary() {
  nodes=$(ask cluster nodes)
  primary=$(echo "$nodes" | grep myself | cut -d ' ' -f 4)
  echo "$nodes" | grep "^$primary " | grep -q -e fail -e disconnected
}

# Ready means "holds a full copy", since the disruption budget counts on it.
is_ready() {
  case $(ask info replication) in
    *role:master*) ask cluster nodes | grep -q 'myself.* connected [0-9]' ;;
    *master_link_status:up*second_repl_offset:[0-9]*) note_redirects || true ;;
    *master_link_status:up*) true ;;
    # A replica whose primary is down may hold the last copy. One that never synced has a copy if it led before.
    *master_link_down_since_seconds:-1*) [ -e /run/valkey/was-ready ] && has_lost_its_primary ;;
    *role:slave*) has_lost_its_primary ;;
    *) is_full_and_was_ready ;;
  esac
}

has_handed_over() { ! ask info replication | grep -q 'state=online'; }

# A failover leaves a second offset.
was_primary() {
  case $(ask info replication) in *role:master* | *second_repl_offset:-1* | '') return 1 ;; esac
}

has_given_up_its_slots() {
  nodes=$(ask cluster nodes)
  echo "$nodes" | grep -q 'myself,master.* connected$' && echo "$nodes" | grep -q 'connected [0-9]'
}

# In hundredths of a second.
read_clock() { read -r clock _ </proc/uptime && clock=${clock%.*}${clock#*.}; }

# Sets quiet_since to when this former primary was first seen with as many redirects as it has now. The probe keeps
# that time, so that one that has long been left alone need not wait when it stops.
note_redirects() {
  seen=$(ask info replication errorstats | grep -e '^second_repl_offset:' -e '^errorstat_MOVED:' | tr -d '\r\n')
  read_clock
  if ! read -r quiet_since seen_before </run/valkey/redirects || [ "$seen" != "$seen_before" ]; then
    quiet_since=$clock
    echo "$quiet_since $seen" >/run/valkey/redirects
  fi
}

# Some clients learn of a new primary only from the old one's redirects, and may take several.
has_no_redirect_for_two_seconds() {
  note_redirects
  [ $((clock - quiet_since)) -ge 200 ]
}

# The operator promotes a replica meanwhile. Without it, Valkey does on SIGTERM.
await_handover() {
  await 25 has_handed_over || true
  if was_primary; then await 40 has_no_redirect_for_two_seconds || true; fi
  # Only the last slots to move are news to a client, so it may take a while to ask for one.
  # Its request for the new map can then hang on a pod that was removed just before.
  if has_given_up_its_slots; then
    sleep 8
    rm -f /run/valkey/redirects
    await 80 has_no_redirect_for_two_seconds || true
  fi
}
