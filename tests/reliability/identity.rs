//! Telling devices apart.

use polydev::vendor::{Backend, Device, DeviceResult};
use polydev::{Config, DeviceInfo, Error};
use polydev_mock::Mock;

/// A backend of identical cards, with the first byte of each one's UUID.
struct Cards(&'static str, &'static [u8]);

impl Cards {
    fn card(&self, index: usize) -> Mock {
        let mut card = Mock::discrete();
        card.info.set_uuid([self.1[index]; 16]);
        card
    }
}

impl Backend for Cards {
    fn name(&self) -> &str {
        self.0
    }

    fn devices(&self) -> DeviceResult<Vec<DeviceInfo>> {
        Ok((0..self.1.len()).map(|index| self.card(index).info).collect())
    }

    fn open(&self, index: usize) -> DeviceResult<Box<dyn Device>> {
        Ok(Box::new(self.card(index)))
    }
}

#[test]
fn identical_cards_are_told_apart_by_uuid_and_a_second_listing_is_marked() {
    polydev::register(Cards("first", &[0xA1, 0xA2, 0xA3, 0xA4])).unwrap();
    polydev::register(Cards("second", &[0xA3])).unwrap();
    let config = |spec: &str| Config::default().with_device(spec);

    let devices = config("first, second").survey().unwrap().devices;
    let twins: Vec<_> = devices.iter().map(|device| device.same_as.as_deref()).collect();
    assert_eq!(twins, [None, None, None, None, Some("first:2")]);
    for device in &devices[..4] {
        let context = config(device.info.stable_id.as_deref().unwrap()).open().unwrap();
        assert_eq!(context.info().id(), device.id);
    }

    let Err(Error::Unavailable(message)) = config("first:4").open() else { panic!() };
    assert!((0..4).all(|index| message.contains(&format!("first:{index} (Mock)"))), "{message}");
}
