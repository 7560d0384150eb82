//! A real RTSP or HTTP camera on loopback, which can be made to fail as cameras do.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

/// Debian's own, which has the GStreamer bindings.
const PYTHON: &str = "/usr/bin/python3";
const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/camera.py");
/// Frames from one keyframe to the next.
pub const KEYFRAME_INTERVAL: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    H264,
    H265,
    Mjpeg,
    /// Multipart HTTP. The others go over RTSP.
    HttpMjpeg,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scene {
    /// A sharp view in middle greys, with a little noise.
    Quiet,
    /// A white square, a quarter of the picture wide, crosses that view every two seconds.
    Visit,
    Black,
    /// The quiet view, as from a camera that was turned by a tenth of its width.
    Turned,
}

impl Scene {
    /// An ffmpeg `lavfi` graph that never ends.
    pub fn graph(self, (width, height): (u32, u32), fps: u32) -> String {
        let x = if self == Self::Turned { "(X+16)" } else { "X" };
        let view = format!(
            "nullsrc=s=160x120:r={fps},trim=end_frame=1,format=yuv420p,\
             geq=cb=128:cr=128:lum='60+mod(abs(sin(floor({x}/10)*12.9+floor(Y/10)*78.2))*4375,110)',\
             loop=-1:1,setpts=N/{fps}/TB"
        );
        let scene = match self {
            Self::Quiet | Self::Turned => view,
            Self::Visit => format!(
                "{view}[view];color=white:s=40x40:r={fps}[square];\
                 [view][square]overlay=x='mod(t,2)*60':y=40"
            ),
            Self::Black => format!("color=black:s=160x120:r={fps}"),
        };
        format!("{scene},scale={width}:{height},setsar=1,noise=c0s=3:c0f=t")
    }
}

#[derive(Clone, Debug)]
pub struct Options {
    pub codec: Codec,
    /// Multiples of 8.
    pub size: (u32, u32),
    pub fps: u32,
    pub scene: Scene,
    /// A user and a password.
    pub login: Option<(String, String)>,
    /// Digest authentication in place of Basic, for RTSP.
    pub digest: bool,
    /// A G.711 track before the video, for RTSP. It goes on while the video is stalled.
    pub sound: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            codec: Codec::H264,
            size: (160, 120),
            fps: 10,
            scene: Scene::Quiet,
            login: None,
            digest: false,
            sound: false,
        }
    }
}

/// Dropping it ends its process.
pub struct Camera {
    options: Options,
    port: u16,
    /// A connection on the port keeps others from being given it while the camera is dead.
    _reservation: (TcpStream, TcpStream),
    folder: TempDir,
    clips: HashMap<(Scene, (u32, u32)), PathBuf>,
    server: Option<(Child, BufReader<ChildStdout>)>,
}

impl Camera {
    /// A quiet H.264 camera of 160x120 at 10 frames a second.
    pub fn start() -> Self {
        Self::with(Options::default())
    }

    pub fn with(options: Options) -> Self {
        let mut camera = Self::absent(options);
        camera.restart();
        camera
    }

    /// A camera that refuses connections until [`Camera::restart`].
    pub fn absent(options: Options) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let _reservation = (TcpStream::connect(address).unwrap(), listener.accept().unwrap().0);
        let (folder, clips) = (TempDir::new().unwrap(), HashMap::new());
        Self { options, port: address.port(), _reservation, folder, clips, server: None }
    }

    /// Without user and password.
    pub fn url(&self) -> String {
        let scheme = if self.options.codec == Codec::HttpMjpeg { "http" } else { "rtsp" };
        format!("{scheme}://127.0.0.1:{}/cam", self.port)
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Shows `scene` from the next keyframe on.
    pub fn show(&mut self, scene: Scene) {
        self.options.scene = scene;
        self.play();
    }

    /// Changes the resolution at the next keyframe.
    pub fn resize(&mut self, width: u32, height: u32) {
        self.options.size = (width, height);
        self.play();
    }

    /// Sends no video, and goes on answering requests.
    pub fn stall(&mut self) {
        self.command("stall");
    }

    /// Repeats the next keyframe, bit for bit.
    pub fn freeze(&mut self) {
        self.command("freeze");
    }

    /// Loses this share of the RTP packets.
    pub fn lose_packets(&mut self, share: f64) {
        self.command(&format!("lose {share}"));
    }

    /// Sets the RTP marker bit on every packet.
    pub fn mark_every_packet(&mut self) {
        self.command("mark");
    }

    /// Sends HTTP's pictures with nothing between them.
    pub fn omit_part_headers(&mut self) {
        self.command("bare");
    }

    /// The present clients lose a packet in place of each keyframe, until they connect again.
    pub fn withhold_keyframes(&mut self) {
        self.command("withhold");
    }

    /// Ends a stall, a freeze, the loss of packets, wrong markers and missing part headers.
    pub fn resume(&mut self) {
        self.command("resume");
    }

    /// Shifts the RTP timestamps from now on.
    pub fn jump(&mut self, seconds: i32) {
        self.command(&format!("jump {seconds}"));
    }

    /// Closes every connection, and accepts new ones.
    pub fn drop_clients(&mut self) {
        self.command("drop");
    }

    /// Accepts connections and answers nothing, until [`Camera::wake`].
    pub fn hang(&self) {
        self.signal(Signal::STOP);
    }

    pub fn wake(&self) {
        self.signal(Signal::CONT);
    }

    pub fn kill(&mut self) {
        if let Some((mut server, _)) = self.server.take() {
            let _ = server.kill();
            let _ = server.wait();
        }
    }

    /// Starts it anew on the same port, and returns when it listens.
    pub fn restart(&mut self) {
        self.kill();
        let mut command = Command::new(PYTHON);
        command.args([SERVER, "--codec", self.format(), "--clip"]).arg(self.clip());
        let Options { codec, fps, login, digest, sound, .. } = &self.options;
        command.args([format!("--port={}", self.port), format!("--fps={fps}")]);
        if let Some((user, password)) = login {
            command.args([format!("--user={user}"), format!("--password={password}")]);
        }
        let switches =
            [("--digest", *digest), ("--sound", *sound), ("--http", *codec == Codec::HttpMjpeg)];
        command.args(switches.iter().filter(|(_, on)| *on).map(|(switch, _)| switch));
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(server.stdout.take().unwrap());
        self.server = Some((server, answers));
        self.await_answer();
    }

    fn play(&mut self) {
        let clip = self.clip();
        if self.server.is_some() {
            self.command(&format!("play {}", clip.display()));
        }
    }

    fn format(&self) -> &'static str {
        match self.options.codec {
            Codec::H264 => "h264",
            Codec::H265 => "hevc",
            Codec::Mjpeg | Codec::HttpMjpeg => "mjpeg",
        }
    }

    /// Two seconds of the present scene, encoded.
    fn clip(&mut self) -> PathBuf {
        let (Options { codec, scene, size, fps, .. }, format) =
            (self.options.clone(), self.format());
        let path = self.folder.path().join(self.clips.len().to_string());
        let encode = || {
            let encoder = match codec {
                Codec::H264 => "libx264 -preset veryfast -crf 18 -bf 0 -sc_threshold 0",
                Codec::H265 => {
                    "libx265 -preset ultrafast -crf 18 -x265-params \
                     bframes=0:scenecut=0:open-gop=0:repeat-headers=1:log-level=error"
                }
                // RTP carries only JPEG with the standard Huffman tables and two matrices.
                _ => "mjpeg -q:v 3 -pix_fmt yuvj420p -huffman default -force_duplicated_matrix 1",
            };
            let graph = scene.graph(size, fps);
            let words = format!(
                "-f lavfi -i {graph} -t 2 -g {KEYFRAME_INTERVAL} -c:v {encoder} -f {format}"
            );
            super::ffmpeg(words.split(' ').chain(path.to_str()));
            path
        };
        self.clips.entry((scene, size)).or_insert_with(encode).clone()
    }

    fn command(&mut self, command: &str) {
        let (server, _) = self.server.as_mut().expect("the camera is alive");
        writeln!(server.stdin.as_mut().unwrap(), "{command}").unwrap();
        self.await_answer();
    }

    fn await_answer(&mut self) {
        let mut answer = String::new();
        self.server.as_mut().unwrap().1.read_line(&mut answer).unwrap();
        assert_eq!(answer, "ok\n", "the test camera failed");
    }

    fn signal(&self, signal: Signal) {
        let (server, _) = self.server.as_ref().expect("the camera is alive");
        kill_process(Pid::from_child(server), signal).unwrap();
    }
}

impl Drop for Camera {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The ONVIF services of a camera whose clock is wrong. Of its profiles, only `sub` plays.
pub struct Onvif {
    pub address: String,
    server: Child,
    said: BufReader<ChildStdout>,
}

impl Onvif {
    /// It takes WS-UsernameToken, or else SHA-256 Digest.
    pub fn start(stream: &str, (user, password): (&str, &str), digest: bool) -> Self {
        let mut command = Command::new(PYTHON);
        command.arg(SERVER.replace("camera.py", "onvif.py")).args(digest.then_some("--digest"));
        command.args(["--stream", stream, "--user", user, "--password", password]);
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut said, mut port) = (BufReader::new(server.stdout.take().unwrap()), String::new());
        said.read_line(&mut port).unwrap();
        Self { address: format!("127.0.0.1:{}", port.trim()), server, said }
    }

    /// Ends it, and counts the logins that it has refused.
    pub fn refused_logins(mut self) -> usize {
        self.server.stdin.take();
        (&mut self.said).lines().count()
    }
}

impl Drop for Onvif {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
