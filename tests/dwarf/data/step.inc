/* Pasted into the body of first(). */
	p[1] = 22;
