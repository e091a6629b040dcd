#![no_std]

#[repr(u8)]
pub enum Shape {
    Dot,
    Line(u16),
    Tile { w: u32, h: u32 },
}

#[repr(i8)]
pub enum Signed {
    Below(u8) = -2,
    Above = 3,
}

#[no_mangle]
pub static LINE: Shape = Shape::Line(7);
#[no_mangle]
pub static SHAPES: [Shape; 2] = [Shape::Dot, Shape::Tile { w: 3, h: 4 }];
#[no_mangle]
pub static NOTHING: Option<&u32> = None;
#[no_mangle]
pub static NICHES: [Option<(u32, bool)>; 3] = [None, Some((9, true)), Some((8, false))];
#[no_mangle]
pub static BELOW: Signed = Signed::Below(5);
