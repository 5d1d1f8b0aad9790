//! The polydev command.
