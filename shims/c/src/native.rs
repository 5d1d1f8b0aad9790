//! Native handles.
