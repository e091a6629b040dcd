#![no_std]
#![allow(dead_code)]

use core::num::NonZeroU32;

#[repr(u8)]
pub enum Shape { Dot, Line(u16), Tile { w: u32, h: u32 } }
#[repr(u8)]
pub enum Low { X(u8) = 1, Y = 2 }
#[repr(u8)]
pub enum High { X(u8) = 5, Y = 6 }
#[repr(i32)]
pub enum Signed { Minus(u8) = -1, Plus(u8) = 200 }
#[repr(u128)]
pub enum Huge { Small(u8) = 1, Large = 1 << 100 }
#[repr(C)]
pub struct Packet { wide: u64, flag: bool }
pub enum Niche { Full(Packet), Nothing, Other }
pub enum Single { Only(u32) }
pub enum Never {}
pub enum Plain { Red, Green }
pub struct Pair<A, B> { pub small: A, pub big: B, pub mid: u16 }
pub struct Odds { pub unit: (), pub letter: char, pub text: &'static str, pub never: Option<Never> }

#[no_mangle] pub static SHAPE: Shape = Shape::Line(7);
#[no_mangle] pub static MAYBE: Option<&u32> = None;
#[no_mangle] pub static LOW: Low = Low::Y;
#[no_mangle] pub static HIGH: High = High::X(9);
#[no_mangle] pub static SIGNED: Signed = Signed::Minus(3);
#[no_mangle] pub static HUGE: Huge = Huge::Large;
#[no_mangle] pub static NICHE: Niche = Niche::Other;
#[no_mangle] pub static SINGLE: Single = Single::Only(4);
#[no_mangle] pub static NESTED: Option<Result<NonZeroU32, Shape>> = Some(Err(Shape::Tile { w: 5, h: 6 }));
#[no_mangle] pub static PLAIN: Plain = Plain::Green;
#[no_mangle] pub static ODDS: Odds = Odds { unit: (), letter: 'x', text: "", never: None };
#[no_mangle] pub static FIRST: Pair<u8, u64> = Pair { small: 1, big: 2, mid: 3 };
#[no_mangle] pub static SECOND: Pair<u8, &u32> = Pair { small: 1, big: &2, mid: 3 };
