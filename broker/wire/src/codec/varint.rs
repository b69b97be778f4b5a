//! Variable-length integers: seven bits a byte, low bits first, zigzag-coded when signed.
//!
//! The readers advance their input, and return `None` for a value that is cut short or too large.

#[inline]
fn read_bits(input: &mut &[u8], width: u32) -> Option<u64> {
    let mut value = 0;
    let mut shift = 0;
    while shift < width {
        let byte = *input.split_off_first()?;
        let bits = u64::from(byte & 0x7f);
        if width - shift < 7 && bits >> (width - shift) != 0 {
            return None;
        }
        value |= bits << shift;
        if byte < 0x80 {
            return Some(value);
        }
        shift += 7;
    }
    None
}

#[inline]
fn unzigzag(value: u64) -> i64 {
    (value >> 1).cast_signed() ^ -(value & 1).cast_signed()
}

#[inline]
pub fn read_u32(input: &mut &[u8]) -> Option<u32> {
    read_bits(input, 32)?.try_into().ok()
}

#[inline]
pub fn read_i32(input: &mut &[u8]) -> Option<i32> {
    unzigzag(read_bits(input, 32)?).try_into().ok()
}

#[inline]
pub fn read_i64(input: &mut &[u8]) -> Option<i64> {
    read_bits(input, 64).map(unzigzag)
}

pub fn write_unsigned(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value.to_le_bytes()[0] | 0x80);
        value >>= 7;
    }
    out.push(value.to_le_bytes()[0]);
}

pub fn write_signed(out: &mut Vec<u8>, value: i64) {
    write_unsigned(out, ((value << 1) ^ (value >> 63)).cast_unsigned());
}
