//! Which partition of an internal topic holds a group or a transactional id.

use std::num::NonZeroU32;

/// Kafka's mapping, from Java's `String.hashCode`. Tools compute it too, so it cannot differ.
pub fn partition_for(group_id: &str, partitions: NonZeroU32) -> i32 {
    let hash = group_id
        .encode_utf16()
        .fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(i32::from(unit)));
    (hash.checked_abs().unwrap_or(0).cast_unsigned() % partitions).cast_signed()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_land_where_kafka_puts_them() {
        let fifty = NonZeroU32::new(50).unwrap();
        let cases = [
            ("", 0),
            ("hello", 22),             // 99162322
            ("hello world", 2),        // 1794106052
            ("Hello World", 26),       // -862545276
            ("polygenelubricants", 0), // i32::MIN, which has no absolute value
            ("\u{1F600}", 49),         // 1772899, from a surrogate pair
        ];
        for (group, partition) in cases {
            assert_eq!(partition_for(group, fifty), partition, "{group}");
        }
    }
}
