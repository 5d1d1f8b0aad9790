//! What one NVRTC should make for one card and driver, if it can make anything that they load.

use std::fmt;

/// A release of CUDA: major and minor.
pub(crate) type Version = (i32, i32);

/// The kind of code to make, best first. Each has a compute capability, such as 86 for 8.6.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Target {
    /// Machine code for exactly this card.
    Cubin(i32),
    /// Text for an older card, which the driver translates.
    Ptx(i32),
    /// Machine code for the first card of this one's generation, which all of them run.
    OlderCubin(i32),
}

impl Target {
    /// For an NVRTC of `version` that knows the cards `known`. The error completes "NVRTC 13.0 ...".
    pub(crate) fn of(
        version: Version,
        known: &[i32],
        driver: Version,
        card: i32,
    ) -> Result<Self, String> {
        let too_new =
            || format!("is newer than the driver, which has CUDA {}.{}", driver.0, driver.1);
        let (older, generation) = (known.iter().filter(|&&it| it <= card).max(), card / 10 * 10);
        match older {
            _ if version.0 > driver.0 => Err(too_new()),
            None => Err(format!("no longer compiles for sm_{card}")),
            Some(&it) if it == card => Ok(Self::Cubin(card)),
            Some(&it) if version <= driver => Ok(Self::Ptx(it)),
            Some(_) if known.contains(&generation) => Ok(Self::OlderCubin(generation)),
            Some(_) => Err(format!("does not know sm_{card}, and {}", too_new())),
        }
    }
}

/// As NVRTC's `--gpu-architecture` spells it.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cubin(card) | Self::OlderCubin(card) => write!(f, "sm_{card}"),
            Self::Ptx(card) => write!(f, "compute_{card}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Target::{self, *};

    const KNOWN: &[i32] = &[75, 80, 86, 87, 90];

    #[test]
    fn ptx_is_never_newer_than_the_driver() {
        let target = |driver, card| Target::of((12, 9), KNOWN, driver, card);
        assert_eq!(target((12, 4), 86), Ok(Cubin(86)));
        assert_eq!(target((12, 9), 89), Ok(Ptx(87)));
        assert_eq!(target((13, 0), 120), Ok(Ptx(90)));
        assert_eq!(target((12, 4), 89), Ok(OlderCubin(80)));
        assert!(target((12, 8), 120).unwrap_err().contains("newer than the driver"));
    }

    #[test]
    fn a_later_major_release_suits_neither_an_old_driver_nor_an_old_card() {
        assert!(Target::of((13, 0), KNOWN, (12, 9), 80).unwrap_err().contains("CUDA 12.9"));
        assert!(Target::of((13, 0), KNOWN, (13, 0), 70).unwrap_err().contains("sm_70"));
    }
}
