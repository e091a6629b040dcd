/* Types and maps of the kind that a tracing tool has. */
#define SEC(name) __attribute__((section(name), used))

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

enum state { IDLE, RUNNING, DEAD = -1 };

struct event {
	u32 pid;
	enum state state;
	u64 time;
	char comm[8];
};

struct hop { u8 mac[6]; u16 port; };
struct route { signed char metric : 4; _Bool up : 1; struct hop hops[2]; float load; };
union address { u32 word; u8 bytes[4]; _Bool any; char text[4]; };
struct samples { u64 id; u8 count; u16 values[]; };
struct message { u32 length; union { char text[0]; u32 words[0]; }; };
struct marked { u32 before; u8 marker[0]; u32 after; };
struct triple { u32 a, b, c; };
struct awkward { int _fields_; int __init__; int from_buffer; };
struct hidden { int secret; };
struct holder { struct hidden *hidden; };
struct empty {};

struct route route = { .metric = -2, .hops[1].port = 80 };
int limit = 7;
union address *address;
struct samples *samples;
struct message *message;
struct marked *marked;
struct awkward *awkward;
struct holder *holder;
struct empty *empty;

struct { int (*type)[1]; int (*max_entries)[8]; u32 *key; struct event *value; } latest SEC(".maps");
struct { int (*type)[6]; int (*max_entries)[1]; u32 *key; struct triple *value; } totals SEC(".maps");
struct { int (*type)[1]; int (*key_size)[2]; int (*value_size)[1]; } untyped SEC(".maps");
struct { int (*type)[22]; int (*max_entries)[8]; u16 *value; } queue SEC(".maps");
struct { int (*type)[27]; int (*max_entries)[4096]; } ring SEC(".maps");
