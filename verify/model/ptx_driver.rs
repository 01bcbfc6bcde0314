//! The few calls of the CUDA driver API that the GPU checks need, loaded at run time.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use libloading::Library;

use crate::target::ptx::Ptx;
use crate::toolchain::Ptxas;

/// The exit status that tells a missing GPU from a failed check.
const NO_GPU: i32 = 77;
pub const BLOCK: u32 = 128;

type Handle = *mut c_void;

/// Calls a driver function, each argument with its C type, and gives an error unless it succeeds.
macro_rules! call {
    ($library:expr, $name:ident($($value:expr => $ty:ty),*)) => {{
        // SAFETY: each use states the function's signature in cuda.h, and passes live pointers.
        let status = unsafe {
            let function = $library.get::<unsafe extern "C" fn($($ty),*) -> i32>(stringify!($name));
            function.map(|function| function($($value),*))
        };
        match status {
            Ok(0) => Ok(()),
            Ok(status) => Err(format!("{} gave CUDA error {status}", stringify!($name))),
            Err(error) => Err(error.to_string()),
        }
    }};
}

/// The first GPU, with its context current on this thread.
pub struct Gpu {
    driver: Library,
    pub name: String,
    /// Its own architecture, such as `sm_121`.
    pub architecture: String,
    /// The newest modelled architecture that it can run.
    pub ptx: Ptx,
}

pub struct Module(Handle);

impl Gpu {
    /// Ends the process with `NO_GPU` if there is none.
    pub fn require() -> Gpu {
        Gpu::open().unwrap_or_else(|cause| {
            eprintln!("No NVIDIA GPU can be used here, so nothing was run: {cause}");
            std::process::exit(NO_GPU)
        })
    }

    fn open() -> Result<Gpu, String> {
        // SAFETY: the driver is made to be loaded at run time.
        let driver =
            unsafe { Library::new("libcuda.so.1") }.map_err(|_| "the driver, libcuda.so.1, cannot be loaded")?;
        let (mut device, mut context, mut name, mut capability) = (0, null_mut(), [0u8; 256], [0; 2]);
        call!(driver, cuInit(0 => u32))?;
        call!(driver, cuDeviceGet(&mut device => *mut i32, 0 => i32))?;
        call!(driver, cuDevicePrimaryCtxRetain(&mut context => *mut Handle, device => i32))?;
        call!(driver, cuCtxSetCurrent(context => Handle))?;
        call!(driver, cuDeviceGetName(name.as_mut_ptr() => *mut u8, 255 => i32, device => i32))?;
        // These attributes are the major and minor compute capability.
        for (part, attribute) in capability.iter_mut().zip([75, 76]) {
            call!(driver, cuDeviceGetAttribute(part => *mut i32, attribute => i32, device => i32))?;
        }
        let number = 10 * capability[0] + capability[1];
        let runnable = Ptx::all().filter(|ptx| ptx.name()[3..].parse::<i32>().is_ok_and(|sm| sm <= number));
        let ptx = runnable.last().ok_or(format!("sm_{number} is older than every modelled architecture"))?;
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        Ok(Gpu { driver, name, architecture: format!("sm_{number}"), ptx })
    }

    /// Loads what ptxas makes of `ptx`. A driver too old for that compiles the text itself.
    pub fn load(&self, ptx: &str) -> Result<Module, String> {
        let (cubin, _) =
            Ptxas::new("ptxas").assemble(ptx, &self.architecture, &[]).map_err(|error| error.to_string())?;
        let cubin = std::fs::read(cubin).map_err(|error| error.to_string())?;
        let mut module = null_mut();
        let mut load = |image: &[u8]| call!(self.driver, cuModuleLoadData(&mut module => *mut Handle, image.as_ptr() => *const u8));
        load(&cubin).or_else(|error| {
            eprintln!("{error}; the driver's own compiler is used in place of ptxas");
            load(&[ptx.as_bytes(), &[0]].concat())
        })?;
        Ok(Module(module))
    }

    /// Runs a kernel whose one argument points to a copy of `memory`, copies that back, and gives
    /// the kernel's time. `threads` is a multiple of `BLOCK`.
    pub fn run(&self, module: &Module, kernel: &str, threads: u32, memory: &mut [u32]) -> Result<Duration, String> {
        let (driver, bytes, name) =
            (&self.driver, size_of_val(memory), CString::new(kernel).map_err(|error| error.to_string())?);
        let (mut function, mut address) = (null_mut(), 0u64);
        call!(driver, cuModuleGetFunction(&mut function => *mut Handle, module.0 => Handle, name.as_ptr() => *const c_char))?;
        call!(driver, cuMemAlloc_v2(&mut address => *mut u64, bytes => usize))?;
        call!(driver, cuMemcpyHtoD_v2(address => u64, memory.as_ptr() => *const u32, bytes => usize))?;
        call!(driver, cuCtxSynchronize())?;
        let (mut arguments, start) = ([(&raw mut address).cast::<c_void>()], Instant::now());
        call!(driver, cuLaunchKernel(
            function => Handle, threads / BLOCK => u32, 1 => u32, 1 => u32, BLOCK => u32, 1 => u32, 1 => u32,
            0 => u32, null_mut() => Handle, arguments.as_mut_ptr() => *mut Handle, null_mut() => *mut Handle
        ))?;
        call!(driver, cuCtxSynchronize())?;
        let time = start.elapsed();
        call!(driver, cuMemcpyDtoH_v2(memory.as_mut_ptr() => *mut u32, address => u64, bytes => usize))?;
        call!(driver, cuMemFree_v2(address => u64))?;
        Ok(time)
    }
}
