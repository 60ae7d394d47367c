// Every package's settings, so that a key is known and typed before the package itself is loaded.
import "@hibana/scheduler/settings";
import "@hibana/storage/settings";
import "@hibana/shuffle/settings";
import "@hibana/io/settings";
import "@hibana/postgres/settings";
import "@hibana/cluster/settings";
import "@hibana/cluster-standalone/settings";
import "@hibana/cluster-yarn/settings";
import "@hibana/cluster-mesos/settings";
import "@hibana/cluster-kubernetes/settings";
import "@hibana/ui/settings";
