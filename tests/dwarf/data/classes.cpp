namespace geometry {
struct Point { int x, y; };
struct Empty {};
class Shape {
public:
	virtual int area() const;
	static int made;
	int id;
};
struct Named { const char *name; };
class Box : public Shape, public Named {
public:
	Box(Point &corner, Point &&other);
	int area() const override;
	Point &corner;
	int Point::*axis;
	int (Shape::*method)() const;
	decltype(nullptr) nothing;
	char16_t letter;
	enum class Side : unsigned char { Left = 1, Right = 255 } side;
};
struct Shared : virtual Named { int own; };
template <typename T, int N> struct Row { T cells[N]; };
}

using namespace geometry;
int Shape::made;
int Shape::area() const { return 0; }
Box::Box(Point &corner, Point &&) : corner(corner) {}
int Box::area() const { return corner.x; }
Shared shared;
Row<Point, 3> row;
Empty empty;
template <typename... T> int total(T... values) { return (0 + ... + values); }
template int total<int, long>(int, long);
