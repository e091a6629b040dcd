# The objects are committed, so that the demo needs no compiler. `make` here rebuilds them.
CLANG ?= clang-22

all: exec.o exit.o fork.o

%.o: %.c kernel.h
	$(CLANG) --target=bpfel -O2 -g -Wall -fdebug-prefix-map=$(CURDIR)=. -c $< -o $@
