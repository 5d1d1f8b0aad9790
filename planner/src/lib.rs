//! A static memory planner that packs buffers into arenas.
